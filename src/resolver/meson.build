resolver = declare_dependency(
  dependencies: [cache, stats],
  link_with: static_library('resolver', 'fetch.c', 'freshness.c', 'health.c', 'load.c', 'local.c',
    'purge.c', 'resolver.c', 'send.c', 'succession.c', 'suffixes.c', 'zones.c', dependencies: [cache, stats]),
)
