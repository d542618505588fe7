cache = declare_dependency(
  dependencies: wire,
  link_with: static_library('cache', 'cache.c', 'provenance.c', 'slabs.c', 'snapshot.c',
    dependencies: wire),
)
