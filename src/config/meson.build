config_deps = [wire, confuse, jansson, ldns]
config = declare_dependency(
  dependencies: config_deps,
  link_with: static_library('config', 'config.c', 'error.c', 'file.c', 'flags.c', 'hosts.c',
    'in_force.c', 'kube_dns.c', 'lines.c', 'local.c', 'log_filter.c', 'resolv_conf.c', 'scope.c',
    'settings.c', 'sources.c', 'tidy.c', 'value.c', 'zones.c',
    dependencies: config_deps),
)
