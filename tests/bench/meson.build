# These programs share no code with src/, so a bug there cannot be hidden by the same bug here.
bench_programs = {
  'bench-echo': ['echo.c', 'net.c'],
  'bench-load': ['load.c', 'net.c', 'zone.c'],
  'bench-lookup': ['lookup.c', 'net.c', 'zone.c'],
  'bench-upstream': ['upstream.c', 'net.c', 'zone.c'],
}

foreach name, sources : bench_programs
  executable(name, sources, dependencies: meson.get_compiler('c').find_library('m'))
endforeach
