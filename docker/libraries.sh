#!/bin/sh
# Sourced by make-root and make-archive: finds the target's libraries without running its code.
# shellcheck source=/dev/null
. /target.env
: "${arch:?}" "${triplet:?}"

# libraries_of FILE...: prints the paths of the loader and of each library that the files load.
libraries_of() {
    lddtree "$@" | sed -n 's/.* => \(\/[^ )]*\).*/\1/p' | sort -u
}

# packages_of LIBRARY...: prints the Debian packages that contain the libraries.
packages_of() {
    for library; do
        dpkg-query --search "*/$triplet/$(basename "$(realpath "$library")")"
    done | sed 's/:.*//' | sort -u
}

# copy_licences PREFIX PACKAGE...: copies the licence of neardns, the packages' copyright files, and
# the full licence texts that those files refer to.
copy_licences() {
    share=$1/share
    shift
    install -D -m 644 -t "$share/doc/neardns" LICENSE
    cp -R /usr/share/common-licenses "$share"
    for package; do
        install -D -m 644 -t "$share/doc/$package" "/usr/share/doc/$package/copyright"
    done
}
