#!/bin/bash
# Functions that build images with Buildah, without a registry. Before sourcing this file, set
# $images to the folder that is to hold the images.
: "${images:?}"

# builder ARGUMENT...: runs Buildah in a mount namespace, which keeps its mounts off the host.
builder() {
    command -v buildah >/dev/null || apt-get install -qy --no-install-recommends buildah >&2
    BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker unshare --mount \
        buildah --root "$images" --runroot "$images-run" "$@"
}

# image_from FOLDER NAME [CONFIG_OPTION...]
image_from() {
    local container
    container=$(builder from scratch)
    builder add --quiet "$container" "$1" /
    builder config --env PATH=/usr/sbin:/usr/bin "${@:3}" "$container"
    builder commit --quiet --rm "$container" "$2" >/dev/null
}

has_base() {
    builder inspect --type image debian:12-slim &>/dev/null
}

# build_dockerfile CHECKOUT [OPTION...]
build_dockerfile() {
    builder build --pull-never --layers -f "$1/docker/Dockerfile" "${@:2}" "$1"
}
