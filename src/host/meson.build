# The address on which the daemon serves containers. They cannot reach the host's loopback address.
# The bridge's own address cannot be used either, because Docker keeps a new bridge out of any
# subnet that holds one of the host's nameservers.
container_address = '169.254.53.53'

host_deps = [config,
  declare_dependency(compile_args: '-DND_CONTAINER_ADDRESS="@0@"'.format(container_address))]
host = declare_dependency(
  dependencies: host_deps,
  link_with: static_library('host', 'managers.c', 'routes.c', dependencies: host_deps),
)
host_sources = files('main.c')
