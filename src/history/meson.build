history = declare_dependency(
  dependencies: resolver,
  link_with: static_library('history', 'history.c', 'pages.c', 'reader.c', 'transfer.c',
    dependencies: resolver),
)
