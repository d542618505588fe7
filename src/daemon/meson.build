daemon_sources = files(
  'daemon.c', 'log_file.c', 'monitor.c', 'node_watch.c', 'notices.c', 'observers.c', 'pod_watch.c',
  'privileges.c', 'publisher.c', 'query_log.c', 'recorder.c', 'reload.c', 'web.c',
  'commands/busiest.c', 'commands/failing.c', 'commands/filter.c', 'commands/history.c',
  'commands/json.c', 'commands/listing.c', 'commands/overrides.c', 'commands/settings.c',
  'commands/show.c', 'commands/status.c', 'commands/steps.c', 'commands/table.c',
  'commands/tally.c', 'commands/top.c', 'commands/trace.c', 'commands/verdict.c',
  'commands/walks.c',
  'restart/disk.c', 'restart/link.c', 'restart/override_file.c', 'restart/request.c',
  'restart/restart.c', 'restart/sockets.c',
  systemd.found() ? 'restart/service.c' : 'restart/no_service.c',
)
daemon_deps = [config, control, history, http, kernel, life, listen, pods, upstream, libm, systemd]

daemon = declare_dependency(
  dependencies: daemon_deps,
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_deps),
)
