# Builds the neardns image. Run this from the top of the checkout:
#   docker build -f docker/Dockerfile -t neardns .

# This stays on Debian 12. The libnftables of Debian 13 writes sets that crash an older nft on the
# same node, such as the nft in many kube-proxy images.
FROM debian:12-slim AS tools
RUN apt-get update && apt-get install -y --no-install-recommends \
    meson gcc dpkg-dev clang ca-certificates patchelf pax-utils
COPY docker/add-target /
# docker/build sets this to cross-compile, and then gives the image that architecture.
ARG ARCH
RUN /add-target $ARCH

FROM tools AS build
WORKDIR /src
COPY . .
RUN meson setup /build --cross-file=/target.ini --prefix=/opt/neardns --sysconfdir=/etc \
        --buildtype=release -Dauto_features=enabled -Dtests=disabled \
        -Db_pie=true -Dc_args=-D_FORTIFY_SOURCE=2 -Dc_link_args=-Wl,-z,relro,-z,now \
    && meson install -C /build --strip --destdir=/installed \
    && docker/make-root /installed/opt/neardns /image

FROM build AS pack
RUN docker/make-archive /installed /archive

FROM scratch AS archive
COPY --from=pack /archive /

FROM scratch
LABEL org.opencontainers.image.title="neardns" \
      org.opencontainers.image.description="A caching DNS forwarder for every node"
COPY --from=build /image /
ENV PATH=/usr/sbin:/usr/bin
# The user is given by number, so that Kubernetes can check runAsNonRoot.
USER 10053:10053
EXPOSE 53/udp 53/tcp
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["neardnsctl", "ready"]
ENTRYPOINT ["neardnsd"]
