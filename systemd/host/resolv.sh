#!/bin/sh
# Functions with which neardns-host edits resolv.conf. The original nameserver lines stay in the
# file as marked comments, so the edit can be undone even after a VPN client has saved the file and
# put it back.

mark='#neardns:'

# resolv_link TEXT: prints the target of /etc/resolv.conf if it is a link. If neardns-host has
# replaced the link by a file, prints the old target, which is noted in TEXT, the file's contents.
resolv_link() {
    if [ -L /etc/resolv.conf ]; then
        readlink /etc/resolv.conf
    elif [ "$1" != "${1#*"$mark link "}" ]; then
        echo "${1#*"$mark link "}" | { read -r target && echo "$target"; }
    fi
}

# resolv_point ADDRESSES LINK: a filter that replaces the nameservers of a resolv.conf with
# ADDRESSES. LINK is the target that the file had as a link, or is empty.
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

# resolv_restore ADDRESSES LAST: a filter that undoes resolv_point. A DHCP client that wants to keep
# the old servers copies the lines with ADDRESSES but drops the marked comments. The servers are
# then taken from the file LAST.
resolv_restore() {
    awk -v mark="$mark" -v own=" $1 " -v last="$2" '
        function put() { if ($1 != "nameserver" || !seen[$2]++) print }
        $1 == "nameserver" && index(own, " " $2 " ") { ours = 1; next }
        $1 == mark { marked = 1; if ($2 != "nameserver") next; sub(mark " ", "") }
        { put() }
        END { while (ours && !marked && (getline <last) > 0) put() }'
}
