#!/bin/bash
# resolvconf, with dhclient and a VPN's record.

plain_file 1
quietly dpkg -i /opt/debs/resolvconf_*.deb
resolvconf -d original.resolvconf
lease 1
link=$(readlink /etc/resolv.conf)

check 'enable' quietly neardns-host enable
check 'the server is found, and the search list kept' via_neardns 1 www
lease 2
check 'a new DHCP lease is followed' soon via_neardns 2 www

# resolvconf puts a VPN's servers first, so the split shows in the LAN's domain.
printf '%s\n' 'nameserver 192.0.2.3' 'search corp.test' | resolvconf -a tun0
check "a VPN's domain is searched, on its server" soon via_neardns 3 db
check "the LAN's domain stays on the LAN's server" soon via_neardns 2 printer.lan.test
resolvconf -d tun0
check "the VPN's end is followed" soon via_neardns 2 db.corp.test

neardns-host disable
check 'disable restores the link' test "$(readlink /etc/resolv.conf)" = "$link"
check 'and DNS works' directly 2 www
quietly dpkg --purge resolvconf
