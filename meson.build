project('neardns', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
config_dir = get_option('prefix') / get_option('sysconfdir') / 'neardns'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DND_VERSION="@0@"'.format(meson.project_version()),
  '-DND_CONFIG_DIR="@0@"'.format(config_dir),
  '-Wshadow', '-Wvla', '-Wmissing-prototypes', '-fstack-protector-strong',
  cc.get_supported_arguments('-Wno-gnu-variable-sized-type-not-at-end'),
  language: 'c',
)

subdir('src')

neardnsd = executable('neardnsd', 'src/daemon/main.c', dependencies: daemon,
  install: true, install_dir: get_option('sbindir'))
neardnsctl = executable('neardnsctl', cli_sources, dependencies: cli_deps, install: true)
neardns_node = executable('neardns-node', node_sources, dependencies: node_deps,
  install: true, install_dir: get_option('sbindir'))
helper_dir = get_option('prefix') / get_option('libexecdir') / 'neardns'
executable('host-routes', host_sources, dependencies: host, install: true, install_dir: helper_dir)

subdir('conf')
subdir('docs')
subdir('kubectl')
if systemd.found()
  subdir('systemd')
endif

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('tests/unit')
  subdir('tests/replay')
  subdir('tests/rule')
  subdir('tests/life')
  subdir('tests/fuzz')
  subdir('tests/system')
  subdir('tests/bench')
endif
