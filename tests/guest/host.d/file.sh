#!/bin/bash
# A plain resolv.conf, as an editor, dhclient and a VPN client's script leave it.

plain_file 1
cp /etc/resolv.conf /tmp/before
check 'enable' quietly neardns-host enable
check 'the server is found, and the search list kept' via_neardns 1 www
check 'enable, twice' quietly neardns-host enable
check 'disable' neardns-host disable
check 'restores every byte' cmp /tmp/before /etc/resolv.conf

quietly neardns-host enable
lease 2
check 'a new DHCP lease is followed' soon via_neardns 2 www

cp /etc/resolv.conf /tmp/saved
echo nameserver 192.0.2.3 >/etc/resolv.conf
check 'a VPN that overwrites the file is followed' soon via_neardns 3 www.test
mv /tmp/saved /etc/resolv.conf
check 'and so is its putting the old one back' soon via_neardns 2 www

grep -v '^#' /etc/resolv.conf >/tmp/copied
mv /tmp/copied /etc/resolv.conf
check 'a copy of our own lines keeps the servers' soon grep -q '^#.* 192.0.2.2$' /etc/resolv.conf
check 'which still answer' via_neardns 2 copied.test

# This writes the file once, after an update has done all that it does.
mkdir /run/systemd/system/neardns-host.service.d
printf '%s\n' '[Service]' 'ExecStartPost=-mv /tmp/late /etc/resolv.conf' \
    >/run/systemd/system/neardns-host.service.d/late.conf
systemctl daemon-reload
echo nameserver 192.0.2.3 >/tmp/late
touch /etc/neardns/neardns.conf
check 'a change that comes as an update ends is followed' soon via_neardns 3 late.test
rm -r /run/systemd/system/neardns-host.service.d
systemctl daemon-reload
lease 2
soon via_neardns 2 www

echo 'zone "corp.test" { upstream = "192.0.2.3" }' >/etc/neardns/conf.d/vpn.conf
check "a hook's zone goes to its server" soon via_neardns 3 db.corp.test
check 'and no other name does' via_neardns 2 other.test
rm /etc/neardns/conf.d/vpn.conf

systemctl stop neardns
check 'DNS works while the daemon is stopped' soon directly 2 www
systemctl start neardns
check 'and goes through it once it is back' soon via_neardns 2 www

echo 'no-such-setting = 1' >/etc/neardns/conf.d/test.conf
check 'a restart with an error fails' not systemctl restart neardns
check 'and DNS works without the daemon' soon directly 2 www
rm /etc/neardns/conf.d/test.conf
systemctl reset-failed
systemctl start neardns
soon via_neardns 2 www

neardns-host disable
check 'disable leaves the latest lease' directly 2 www

ln -sf /tmp/before /etc/resolv.conf
check "enable refuses a stranger's link" not neardns-host enable
check 'and leaves it' test "$(readlink /etc/resolv.conf)" = /tmp/before
