cli_sources = files(
  'arguments.c', 'commands.c', 'connection.c', 'format.c', 'main.c', 'stats.c',
)
cli_deps = [base, jansson]
