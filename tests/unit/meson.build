unit = declare_dependency(
  dependencies: check,
  link_with: static_library('unit', 'unit.c', dependencies: check),
  compile_args: '-DND_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
)

messages = declare_dependency(
  dependencies: [wire, ldns],
  link_with: static_library('messages', 'messages.c', dependencies: [unit, wire, ldns]),
)

listen_rig = declare_dependency(
  dependencies: listen,
  link_with: static_library('listen_rig', 'listen_rig.c', dependencies: [unit, listen]),
)

upstream_rig = declare_dependency(
  dependencies: upstream,
  link_with: static_library('upstream_rig', 'upstream_rig.c', dependencies: [unit, upstream]),
)

unit_tests = {
  'addr': [util],
  'hash': [util],
  'list': [util],
  'log': [util],
  'scrub': [util],
  'timers': [util],
  'frame': [wire],
  'probe': [wire],
  'name': [messages],
  'query': [messages],
  'answer': [messages],
  'reply': [messages],
  'text': [messages],
  'histogram': [stats],
  'busiest': [util, declare_dependency(sources: files('../../src/daemon/commands/busiest.c'))],
  'failing': [wire, declare_dependency(sources: files('../../src/daemon/commands/failing.c'))],
  'cache': [cache],
  'snapshot': [cache, messages],
  'history': [history, messages],
  'overrides': [life],
  'config': [config],
  'records': [config, messages, declare_dependency(sources: files('../../src/resolver/local.c'))],
  'host': [host],
  'import': [importer],
  'reload': [config, control, stats, upstream,
    declare_dependency(sources: files('../../src/daemon/reload.c'))],
  'control': [control],
  'pods': [pods, declare_dependency(sources: files('../../src/node/naming/roster.c'))],
  'listen': [listen_rig],
  'listen_udp': [listen_rig],
  'listen_tcp': [listen_rig],
  'upstream': [upstream_rig],
  'upstream_udp': [upstream_rig],
  'upstream_tcp': [upstream_rig],
  'upstream_tls': [upstream_rig],
  'upstream_shares': [upstream_rig],
}

foreach name, deps : unit_tests
  test(name, executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [unit, deps]),
    suite: 'unit', timeout: 120)
endforeach

test('resolv_edits', find_program('resolv_edits'), suite: 'unit')

test('layout', find_program('python3'),
  args: [files('layout.py'), meson.project_source_root() / 'src', meson.project_build_root() / 'src'],
  depends: neardnsd, suite: 'unit')
