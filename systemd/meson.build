prefix = get_option('prefix')
share_dir = prefix / get_option('datadir') / 'neardns'
paths = {
  'bindir': prefix / get_option('bindir'),
  'sbindir': prefix / get_option('sbindir'),
  'config_dir': config_dir,
  'share_dir': share_dir,
}

units = [
  'neardns.service',
  'host/neardns-host.path',
  'host/neardns-host.service',
  'host/neardns-host-trigger.service',
]
foreach unit : units
  configure_file(input: unit + '.in', output: '@BASENAME@', configuration: paths,
    install_dir: prefix / 'lib/systemd/system')
endforeach
install_data('neardns.sysusers', rename: 'neardns.conf', install_dir: prefix / 'lib/sysusers.d')

configure_file(input: 'host/neardns-host.in', output: '@BASENAME@', configuration: paths,
  install_dir: paths['sbindir'])
install_data('host/links', 'host/resolv.sh', 'host/routes.awk', install_dir: share_dir)
install_man('host/neardns-host.8')

test('neardns-host', find_program('host/test'), suite: 'unit')
