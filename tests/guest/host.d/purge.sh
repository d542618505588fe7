#!/bin/bash
# Removing the package while the host depends on it.

plain_file 1
cp /etc/resolv.conf /tmp/before
quietly neardns-host enable
check 'the host depends on the daemon' via_neardns 1 www

check 'it is removed' quietly dpkg --remove neardns
check 'resolv.conf is as it was' cmp /tmp/before /etc/resolv.conf
check 'DNS works' directly 1 www
check 'it installs again' quietly dpkg -i neardns.deb
check 'and serves' daemon_answers 1 www.test

quietly neardns-host enable
check 'it is purged' quietly dpkg --purge neardns
check 'DNS works' directly 1 www
check 'the daemon is gone' not pidof neardnsd
check 'no file is left' not grep . <(find /etc /var/lib /run/neardns* -name '*neardns*' 2>/dev/null)
