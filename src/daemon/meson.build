daemon_sources = files('addresses.c', 'commands.c', 'daemon.c', 'main.c', 'notices.c', 'reload.c')
daemon_deps = [config, control, listen, resolver, upstream, ldns]
