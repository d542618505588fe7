stats = declare_dependency(
  dependencies: util,
  link_with: static_library('stats', 'stats.c', dependencies: util),
)
