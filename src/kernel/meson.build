clang = find_program('clang', required: get_option('kernel-cache'))
libbpf = dependency('libbpf', version: '>= 1.1', required: get_option('kernel-cache'))

kernel_sources = files('devices.c', 'flows.c', 'kernel.c', 'pods.c', 'tallies.c')
kernel_deps = [cache, stats, mnl]

has_kernel_cache = clang.found() and libbpf.found()
if has_kernel_cache
  # clang knows no system headers for BPF, so it borrows the host's.
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  bpf_object = custom_target(
    input: 'answer.bpf.c',
    output: 'answer.bpf.o',
    depfile: 'answer.bpf.d',
    command: [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding',
      '-Wall', '-Wextra', '-Werror',
      '-I', meson.current_source_dir() / '..', '-idirafter', '/usr/include' / multiarch,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )

  # The object, as numbers for program.c to include.
  kernel_sources += [files('program.c'), custom_target(
    input: bpf_object,
    output: 'object.h',
    capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  )]
  kernel_deps += libbpf
else
  kernel_sources += files('absent.c')
endif

kernel = declare_dependency(
  dependencies: [cache, stats],
  link_with: static_library('kernel', kernel_sources, dependencies: kernel_deps),
)
