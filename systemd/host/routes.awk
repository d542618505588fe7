# Turns what "links" prints, and a resolv.conf, into lines of "ZONE SERVER". The root is ".".
# "own" lists addresses that are never servers, and "taken" zones that are not ours to route.
# The input comes from DHCP and VPN peers, so whatever neardnsd might refuse is left out.

function has(list, word) {
    return index(" " list " ", " " word " ")
}

# The words of both lists, each once, up to the eight servers that a zone may have.
function union(list, more,    words, unused, count, i) {
    count = split(more, words, " ")
    for (i = 1; i <= count; i++)
        if (!has(list, words[i]) && split(list, unused, " ") < 8)
            list = list " " words[i]
    return list
}

function server(text) {
    sub(/#.*/, "", text)
    return text ~ /^[][0-9A-Fa-f.:]+(%[A-Za-z0-9_.-]+)?$/ && !has(own, text) ? text : ""
}

function is_name(text,    labels, i) {
    for (i = split(text, labels, "."); i > 0; i--)
        if (labels[i] !~ /^[a-z0-9_-]+$/ || length(labels[i]) > 63)
            return 0
    return text != "" && length(text) <= 253
}

function print_routes(zone, list,    words, count, i) {
    count = split(list, words, " ")
    for (i = 1; i <= count; i++)
        print zone, words[i]
}

$1 == "nameserver" { listed = union(listed, server($2)) }
$2 == "server" && !($1 in servers) { links[++link_count] = $1 }
$2 == "server" { servers[$1] = union(servers[$1], server($3)) }
$2 == "domain" { domains[$1] = domains[$1] " " tolower($3) }
$2 == "default" && $3 == "no" { private[$1] }

END {
    for (i = 1; i <= link_count; i++) {
        link = links[i]
        if (has(domains[link], "~.") || has(domains[link], "~"))
            claimed = union(claimed, servers[link])
        if (!(link in private))
            general = union(general, servers[link])

        for (j = split(domains[link], names, " "); j > 0; j--) {
            gsub(/^~|\.$/, "", names[j])
            zones[names[j]] = union(zones[names[j]], servers[link])
        }
    }

    root = claimed != "" ? claimed : general != "" ? general : listed
    print_routes(".", root)
    for (zone in zones)
        if (is_name(zone) && !has(tolower(taken), zone) && zones[zone] != root)
            print_routes(zone, zones[zone])
}
