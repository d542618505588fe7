#!/bin/bash
# Runs in the guest. The commands under test are those of docs/containers.md.

fail() {
    echo "FAILED: $*"
    exit 1
}

eventually() {
    for _ in {1..60}; do
        ! "$@" &>/dev/null || return 0
        sleep 1
    done
    false
}

# answers DIG_OPTION...
answers() {
    [[ $(dig +short +tries=1 "$@" example.com) = 192.0.2.1 ]]
}

health_is() {
    [[ $(docker inspect --format '{{.State.Health.Status}}' neardns) = "$1" ]]
}

# The host's nameserver.
ip link add outside type dummy
ip address add 10.9.0.1/24 dev outside
ip link set outside up
echo nameserver 10.9.0.1 >/etc/resolv.conf
dnsmasq --no-resolv --bind-interfaces --listen-address 10.9.0.1 --pid-file=/run/upstream.pid \
    --local-ttl 3600 --local=/com/ --host-record example.com,192.0.2.1

systemctl start docker
docker load --quiet --input neardns.tar
docker load --quiet --input app.tar
docker tag localhost/neardns:0.1.0 neardns
docker tag localhost/app:1 debian:12-slim
echo "the image has $(docker image inspect --format '{{.Size}}' neardns) bytes"

echo '== docker run'
docker run -d --name neardns -p 127.0.0.1:5300:53/udp -p 127.0.0.1:5300:53/tcp neardns
eventually health_is healthy || fail "not healthy: $(docker logs neardns 2>&1)"
answers @127.0.0.1 -p 5300 || fail UDP
answers @127.0.0.1 -p 5300 +tcp || fail TCP
docker exec neardns neardnsctl stats --json | grep -q '"hits":1[,}]' || fail "no cache hit"
docker exec neardns neardns-node --version
docker exec neardns iptables-legacy-save --version

daemon=$(docker inspect --format '{{.State.Pid}}' neardns)
(($(ps -o uid= "$daemon") == 10053)) || fail "the wrong user"
kill -STOP "$daemon"
eventually health_is unhealthy || fail "a frozen daemon counts as healthy"
kill -CONT "$daemon"
docker stop neardns
(($(docker wait neardns) == 0)) || fail "an unclean exit"

echo '== podman run'
podman load --quiet --input neardns.tar
podman run -d --name neardns -p 127.0.0.1:5301:53/udp \
    --sysctl net.ipv4.ip_unprivileged_port_start=53 localhost/neardns:0.1.0
eventually podman healthcheck run neardns || fail "not healthy: $(podman logs neardns 2>&1)"
answers @127.0.0.1 -p 5301 || fail UDP
podman stop neardns

echo '== docker compose'
compose() {
    ./docker-compose --progress quiet -f compose.yaml "$@"
}
[[ $(compose run --rm app) = '192.0.2.1 '* ]] || fail "the application: $(compose logs)"

# With the host's nameserver gone, only the cache in the volume can answer.
compose down
kill "$(</run/upstream.pid)"
[[ $(compose run --rm app) = '192.0.2.1 '* ]] || fail "the cache was not kept: $(compose logs)"
echo passed
