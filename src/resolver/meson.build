resolver = declare_dependency(
  dependencies: [cache, stats],
  link_with: static_library('resolver', 'alias.c', 'attempt.c', 'background.c', 'budget.c',
    'client.c', 'connections.c', 'derived.c', 'fetch.c', 'follow.c', 'freshness.c', 'inquiry.c',
    'known.c', 'load.c', 'local.c', 'override_reply.c', 'overrides.c', 'pending.c', 'purge.c',
    'resolver.c', 'send.c', 'server.c', 'suffixes.c', 'walk.c', 'witness.c', 'zones.c',
    dependencies: [cache, stats]),
)
