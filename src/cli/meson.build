cli_sources = files(
  'arguments.c', 'commands.c', 'connection.c', 'format.c', 'history.c', 'import.c', 'main.c',
  'overrides.c', 'period.c', 'settings.c', 'show.c', 'stats.c', 'status.c', 'terminal.c', 'top.c',
  'trace.c',
)
cli_deps = [util, importer, jansson]
