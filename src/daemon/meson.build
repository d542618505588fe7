daemon_sources = files(
  'daemon.c', 'monitor.c', 'node_watch.c', 'notices.c', 'privileges.c', 'publisher.c', 'reload.c',
  'observers.c', 'recorder.c', 'pod_watch.c', 'web.c',
  'commands/busiest.c', 'commands/json.c', 'commands/show.c', 'commands/status.c',
  'commands/table.c', 'commands/top.c', 'commands/trace.c', 'commands/verdict.c',
  'commands/filter.c', 'commands/history.c', 'commands/listing.c', 'commands/steps.c',
  'commands/failing.c', 'commands/tally.c', 'commands/walks.c', 'log_file.c', 'query_log.c',
  'commands/overrides.c', 'commands/settings.c', 'restart/override_file.c',
  'restart/disk.c', 'restart/link.c', 'restart/request.c', 'restart/restart.c',
  'restart/sockets.c', systemd.found() ? 'restart/service.c' : 'restart/no_service.c',
)
daemon_deps = [config, control, history, http, kernel, life, listen, pods, upstream, libm, systemd]

daemon = declare_dependency(
  dependencies: daemon_deps,
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_deps),
)
