cli_sources = files('commands.c', 'connection.c', 'main.c', 'stats_view.c')
cli_deps = [base, jansson]
