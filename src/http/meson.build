http = declare_dependency(
  dependencies: stats,
  link_with: static_library(
    'http', 'http.c', 'metrics.c', 'seats.c',
    dependencies: [stats, microhttpd],
  ),
)
