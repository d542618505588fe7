#!/bin/bash
# The guest's surroundings: eth0 leads to three servers. Server N, at 192.0.2.N, answers every name
# under "test" with 198.51.100.N, so that an answer tells who gave it.

ip netns add outside
ip link add eth0 type veth peer name lan netns outside
ip -n outside link set lan up
ip address add 192.0.2.50/24 dev eth0
ip link set eth0 up

for n in 1 2 3; do
    ip -n outside address add 192.0.2.$n/24 dev lan
    ip netns exec outside dnsmasq --no-resolv --no-hosts --pid-file --bind-interfaces \
        --listen-address 192.0.2.$n --address /test/198.51.100.$n --local /test/ --local-ttl 3600
done
