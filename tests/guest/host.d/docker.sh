#!/bin/bash
# Docker's bridge, which appears after the daemon has started.

# container_asks ADDRESS. The guest lacks the parser that Docker needs for its AppArmor profile.
container_asks() {
    local output
    output=$(docker run --rm --security-opt apparmor=unconfined busybox \
        /bin/busybox nslookup -type=a www.test)
    [[ $output = Server:*"$1"*198.51.100.1* ]]
}

plain_file 1
quietly neardns-host enable
check 'there is no bridge yet' test ! -e /sys/class/net/docker0
pid=$(unit MainPID)

systemctl start docker
tar -c -C / bin/busybox | docker import - busybox >/dev/null
check 'the bridge has its usual address' test -n "$(ip -o address show dev docker0 to 172.17.0.1)"
check 'a container asks the daemon' container_asks 169.254.53.53

echo '{ "bip": "10.99.0.1/24" }' >/etc/docker/daemon.json
systemctl restart docker
check 'and also from another subnet' container_asks 169.254.53.53
check 'with no restart of the daemon' test "$(unit MainPID)" = "$pid"

systemctl stop docker.socket docker containerd
neardns-host disable
check 'disable restores resolv.conf' test "$(grep nameserver /etc/resolv.conf)" = 'nameserver 192.0.2.1'
check 'and removes the address' test -z "$(ip -o address show to 169.254.53.53)"
rm /etc/docker/daemon.json
ip link delete docker0
