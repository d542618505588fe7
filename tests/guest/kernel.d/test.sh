#!/bin/bash
# What depends on the kernel's age: the verifier, conntrack as a module, and filters instead of tcx.
# shellcheck source=tests/guest/host.d/checks.sh
. ./checks.sh

# counter NAME
counter() {
    neardnsctl stats --json | grep -oP "\"$1\": ?\K[0-9]+"
}

# answers [DIG_ARGUMENT...]: ten times out of ten.
answers() {
    [[ $(dig +short +time=10 +tries=1 "${@:-@127.0.0.1}" -f <(printf 'a.test\n%.0s' {1..10}) |
        grep -cx 192.0.2.1) = 10 ]]
}

# in_kernel [DIG_ARGUMENT...]
in_kernel() {
    local before
    before=$(counter kernel_hits)
    answers "$@" || { echo 'FAILED: a query was lost' && exit 1; }
    (($(counter kernel_hits) > before))
}

# statuses FIELD: its different values among the daemon's threads.
statuses() {
    awk -v field="$1:" '$1 == field { print $2 }' /proc/"$(unit MainPID)"/task/*/status | sort -u
}

filters() {
    tc filter show dev lo ingress | grep -c neardns_answer
}

translate() {
    nft -f - <<'END'
table ip translate {
    chain output {
        type nat hook output priority -100
        ip daddr 127.0.0.99 udp dport 53 dnat to 127.0.0.1
    }
}
END
}

check_translation() {
    check 'a plain flow is answered in the kernel' soon in_kernel
    check 'and a translated one by the daemon' not in_kernel @127.0.0.99
}

uname -r
install neardnsd /usr/sbin
install neardnsctl /usr/bin
install -m 644 neardns.service /etc/systemd/system
systemd-sysusers "$PWD/neardns.sysusers"
mkdir -p /etc/neardns
echo 'upstream = {"127.0.0.10"}' >/etc/neardns/neardns.conf
dnsmasq --bind-interfaces --listen-address 127.0.0.10 --no-resolv --local-ttl 3600 \
    --host-record a.test,192.0.2.1
trap 'journalctl --no-pager -o cat -u neardns' EXIT

# An emulated CPU may need longer to verify the program than the watchdog allows.
mkdir /etc/systemd/system/neardns.service.d
printf '[Service]\nWatchdogSec=60\n' >/etc/systemd/system/neardns.service.d/slow.conf
systemctl daemon-reload

check 'conntrack is not loaded' not test -d /sys/module/nf_conntrack
check 'the unit starts' systemctl start neardns
check 'the program is loaded' test "$(counter kernel_active)" = 1
check 'it answers over IPv4' soon in_kernel
check 'and over IPv6, without EDNS' soon in_kernel @::1 +noedns
check 'every thread keeps only CAP_NET_BIND_SERVICE' test "$(statuses CapPrm)" = 0000000000000400
check 'a flush empties it' quietly neardnsctl flush --all
check 'at once' test "$(counter kernel_entries)" = 0

echo 'With conntrack loaded after the daemon:'
translate
check_translation

echo 'With conntrack loaded before the daemon:'
systemctl restart neardns
check_translation

nft -f - <<'END'
table inet strict {
    chain input {
        type filter hook input priority 0; policy drop
        ct state established accept
        udp dport 53 accept
    }
}
END
neardnsctl reload
check 'behind a strict firewall, the daemon answers' not in_kernel
nft delete table inet strict

if [[ $(uname -r) = 6.1.* ]]; then
    check 'a restart leaves one filter' test "$(filters)" = 1
fi

neardnsd --user neardns &
successor=$!
check 'a second daemon takes over' soon eval "neardnsctl status | grep -q 'pid $successor,'"
check 'and answers in the kernel' soon in_kernel
kill -KILL $successor
check 'once it is killed, so does the first again' soon in_kernel

systemctl stop neardns
dnsmasq --bind-interfaces --listen-address 127.0.0.1 --no-resolv --pid-file=/run/rival.pid \
    --host-record a.test,198.51.100.2
check 'what is left shadows no other server' daemon_answers 2 a.test
