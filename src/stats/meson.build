stats = declare_dependency(
  dependencies: util,
  link_with: static_library('stats', 'histogram.c', 'report.c', 'stats.c', dependencies: util),
)
