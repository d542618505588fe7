# Only those who use io.c link with libuv.
util = declare_dependency(
  dependencies: base,
  link_with: static_library('util', 'addr.c', 'buffer.c', 'clock.c', 'hash.c', 'io.c', 'log.c',
    'scrub.c', 'spool.c', 'timers.c', 'unix.c',
    dependencies: [base, libuv.partial_dependency(compile_args: true)]),
)
