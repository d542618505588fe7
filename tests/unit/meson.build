unit = declare_dependency(
  dependencies: check,
  link_with: static_library('unit', 'unit.c', dependencies: check),
  compile_args: '-DND_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
)

unit_tests = {
  'config': [config],
  'control': [control],
  'listen': [listen],
  'upstream': [upstream],
}

foreach name, deps : unit_tests
  if fs.exists('test_@0@.c'.format(name))
  test(name, executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [unit, deps]),
    suite: 'unit', timeout: 120)
  endif
endforeach
