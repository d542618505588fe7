#!/bin/bash
# Sourced by each guest test: where things are, and the two steps that every test takes.

guest_tests=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
checkout=${guest_tests%/tests/guest}
guest_release=${NEARDNS_GUEST_RELEASE:-bookworm}
guest_cache=$(realpath -m "${NEARDNS_GUEST_CACHE:-$checkout/.cache/guest}/$guest_release")

# guest_prepare NAME: builds what the cache lacks, and sets $work to an empty folder for this test.
guest_prepare() {
    "$guest_tests/rig/build" "$guest_release" "$guest_cache"
    work=$guest_cache/runs/$1
    rm -rf --one-file-system "$work"
    mkdir -p "$work"
}

# guest_boot FOLDER SECONDS [NIC]: runs FOLDER/test.sh in a fresh guest, and returns its status.
guest_boot() {
    "$guest_tests/rig/boot" "$guest_cache" "$@"
}
