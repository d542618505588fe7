upstream_deps = [wire, libuv, cares]
upstream = declare_dependency(
  dependencies: upstream_deps,
  link_with: static_library('upstream', 'channel.c', 'socket.c', 'upstream.c',
    dependencies: upstream_deps),
)
