listen_deps = [wire, stats, util, libuv]
listen = declare_dependency(
  dependencies: listen_deps,
  link_with: static_library('listen', 'listen.c', 'open.c', 'tcp.c', 'udp.c',
    dependencies: listen_deps),
)
