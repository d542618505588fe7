#!/bin/sh
# Edits resolv.conf. What the edit hides stays in the file behind a mark, so that it can be undone
# even after a VPN client has saved the file and put it back.

mark='#neardns:'

# resolv_link TEXT: prints the target that /etc/resolv.conf, which holds TEXT, has or had as a link.
resolv_link() {
    if [ -L /etc/resolv.conf ]; then
        readlink /etc/resolv.conf
    elif [ "$1" != "${1#*"$mark link "}" ]; then
        echo "${1#*"$mark link "}" | { read -r target && echo "$target"; }
    fi
}

# resolv_point ADDRESSES LINK: a filter that puts ADDRESSES in the place of the nameservers.
resolv_point() {
    awk -v mark="$mark" -v own="$1" -v link="$2" '
        function point(    addresses, count, i) {
            print mark, "edited by neardns-host(8); \"neardns-host disable\" undoes that"
            if (link != "")
                print mark, "link", link
            count = split(own, addresses, " ")
            for (i = 1; i <= count; i++)
                print "nameserver", addresses[i]
            pointed = 1
        }
        link != "" && /^(#|$)/ { next }
        $1 == "nameserver" { if (!pointed) point(); $0 = mark " " $0 }
        { print }
        END { if (!pointed) point() }'
}

# resolv_restore ADDRESSES LAST: the reverse filter. A DHCP client that means to keep the old
# servers copies our lines without the marked ones; the file LAST then stands in for those.
resolv_restore() {
    awk -v mark="$mark" -v own=" $1 " -v last="$2" '
        function put() { if ($1 != "nameserver" || !seen[$2]++) print }
        $1 == "nameserver" && index(own, " " $2 " ") { ours = 1; next }
        $1 == mark { marked = 1; if ($2 != "nameserver") next; sub(mark " ", "") }
        { put() }
        END { while (ours && !marked && (getline <last) > 0) put() }'
}
