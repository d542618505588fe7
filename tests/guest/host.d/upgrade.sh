#!/bin/bash
# An upgrade and five restarts under load. dnsperf never sends a query twice.

# figure FILE LABEL
figure() {
    sed -n "s/^ *$2: *\([0-9]*\).*/\1/p" "$1"
}

# queries PREFIX: up to 100 a second. One name in ten is new, so that misses are pending too.
queries() {
    for ((i = 0; ; i++)); do
        [[ ! -e /tmp/enough ]] || return 0
        printf '%s.test A\n' "$1"-{a..r} "$1-$i"-{a,b}
        sleep 0.2
    done
}

is_cached() {
    neardnsctl show "$1" | grep -F 198.51.100.1 >/dev/null
}

plain_file 1
quietly neardns-host enable
check 'a name is fetched' via_neardns 1 warm.test
pid=$(unit MainPID)

loads=()
for mode in udp tcp; do
    queries $mode | dnsperf -m $mode -c 4 -q 10000 -t 30 &>$mode.txt &
    loads+=($!)
done
sleep 2

check 'it upgrades' quietly dpkg -i next.deb
check 'to a new process' test "$(unit MainPID)" != "$pid"
for _ in 1 2 3 4 5; do systemctl restart neardns; done

sleep 2
touch /tmp/enough
wait "${loads[@]}"

for mode in udp tcp; do
    answered=$(figure $mode.txt 'Queries completed')
    check "$mode: $answered queries were answered" test "$answered" -gt 200
    check "$mode: all with NOERROR" grep -qE "Response codes: +NOERROR $answered " $mode.txt
    check "$mode: none was lost" test "$(figure $mode.txt 'Queries lost')" = 0
done
check 'no TCP connection was broken' test "$(figure tcp.txt Reconnections)" = 0
check 'the cache was kept' is_cached warm.test
check 'resolv.conf still names the daemon' via_neardns 1 www.test
neardns-host disable
