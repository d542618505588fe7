importer = declare_dependency(
  dependencies: util,
  link_with: static_library('import', 'aliases.c', 'cache.c', 'corefile.c', 'directives.c',
    'forward.c', 'hosts.c', 'import.c', 'job.c', 'log.c', 'manifest.c', 'print.c', 'rewrite.c',
    'template.c', 'words.c', 'zones.c',
    dependencies: util),
)
