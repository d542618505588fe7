#!/bin/bash
# run.sh PART...: in the guest, runs each part up to its first failure, and then the next.
set -u

bash -eu network.sh || exit

failed=()
for part; do
    echo "== $part, at $SECONDS s"
    bash -euo pipefail -c ". checks.sh; . ./$part.sh" && continue
    failed+=("$part")
    tail -n 20 /etc/resolv.conf /var/lib/neardns-host/upstream /run/neardns-host/links.conf
    journalctl --no-pager -n 20 -u neardns -u neardns-host
    neardns-host disable
done

echo "== done, at $SECONDS s; failed: ${failed[*]:-none}"
[[ ${#failed[@]} = 0 ]]
