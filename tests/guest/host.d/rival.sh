#!/bin/bash
# Installing where another server has port 53.

plain_file 1
quietly dpkg --purge neardns
dnsmasq --pid-file=/run/rival.pid --bind-interfaces --listen-address 127.0.0.1
check 'it installs beside another server' quietly dpkg -i neardns.deb
check 'and stays disabled' not systemctl --quiet is-enabled neardns
check 'enable fails while the port is taken' not neardns-host enable
check 'and leaves DNS working' directly 1 www.test
kill "$(</run/rival.pid)"
