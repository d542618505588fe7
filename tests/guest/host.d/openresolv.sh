#!/bin/bash
# openresolv, which writes a plain file.

plain_file 1
quietly dpkg -i /opt/debs/openresolv_*.deb
echo nameserver 192.0.2.1 | resolvconf -a eth0

check 'enable' quietly neardns-host enable
check 'the server is found' via_neardns 1 www.test
echo nameserver 192.0.2.2 | resolvconf -a eth0
check 'a new server is followed' soon via_neardns 2 www.test

neardns-host disable
check 'disable leaves DNS working' directly 2 www.test
quietly dpkg --purge openresolv
