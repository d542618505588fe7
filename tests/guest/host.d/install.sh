#!/bin/bash
# Installing leaves the host's DNS alone.

plain_file 1
cp /etc/resolv.conf /tmp/before
check 'it installs' quietly dpkg -i neardns.deb
check 'resolv.conf is untouched' cmp /tmp/before /etc/resolv.conf
check 'it is enabled' systemctl --quiet is-enabled neardns
check 'it serves' daemon_answers 1 www.test
