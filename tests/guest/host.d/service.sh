#!/bin/bash
# The unit: its confinement, reload, and recovery from a kill and from a hang.

is_replaced() {
    [[ $(unit MainPID) != "$1" && $(unit SubState) = running ]]
}

# counter NAME
counter() {
    neardnsctl stats --json | grep -oP "\"$1\": ?\K[0-9]+"
}

is_answered_in_kernel() {
    dig +time=5 +tries=1 @127.0.0.1 hot.test{,,,,,,,,,} >/dev/null && (($(counter kernel_hits) > 0))
}

check 'the units are valid' \
    test -z "$(systemd-analyze --man=no verify neardns{,-host,-host-trigger}.service 2>&1)"
check 'it runs as its own user' test "$(stat -c %U "/proc/$(unit MainPID)")" = neardns
systemd-analyze security neardns | tail -n 1
check 'exposure is at most 2.0' quietly systemd-analyze security --threshold 20 neardns
check 'the kernel answers a hot name' soon is_answered_in_kernel
check 'and only CAP_NET_BIND_SERVICE is kept' grep -q '^CapPrm:.0*400$' "/proc/$(unit MainPID)/status"

pid=$(unit MainPID)
echo 'forward += "corp.test=192.0.2.3"' >/etc/neardns/conf.d/test.conf
check 'a reload succeeds' systemctl reload neardns
check 'and has taken effect' daemon_answers 3 db.corp.test
echo 'no-such-setting = 1' >/etc/neardns/conf.d/test.conf
check 'a reload with an error fails' not systemctl reload neardns
check 'and keeps the old settings' daemon_answers 3 web.corp.test
rm /etc/neardns/conf.d/test.conf
sleep 6
check 'one process has outlived the watchdog period' test "$(unit MainPID)" = "$pid"

kill -KILL "$pid"
check 'one query, sent just after SIGKILL, is answered' \
    test "$(dig +short +time=60 +tries=1 @127.0.0.1 killed.test)" = 198.51.100.1
check 'by a new process' soon is_replaced "$pid"

pid=$(unit MainPID)
kill -STOP "$pid"
check 'one query, sent to a hung daemon, is answered' \
    test "$(dig +short +time=60 +tries=1 @127.0.0.1 hung.test)" = 198.51.100.1
check 'by a new process' soon is_replaced "$pid"
check 'thanks to the watchdog' quietly journalctl -u neardns --grep 'Watchdog timeout'
