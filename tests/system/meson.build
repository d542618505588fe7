# The script looks for its tools each time, so installing them needs no new `meson setup`.
test(
  'system',
  find_program('run'),
  env: {'NEARDNS_BUILD': meson.project_build_root()},
  depends: [neardnsd, neardnsctl],
  suite: 'system',
  is_parallel: false,
  timeout: 600,
)
