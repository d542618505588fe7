life = declare_dependency(
  dependencies: resolver,
  link_with: static_library('life', 'dump.c', 'override_store.c', 'life.c', 'offer.c', 'override_format.c',
    'phase.c', 'saver.c', 'takeover.c', dependencies: resolver),
)
