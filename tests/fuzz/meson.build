# `./dev fuzz` instruments the whole build. In any other, each target only replays its corpus.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')

fuzz = declare_dependency(
  dependencies: world,
  link_with: static_library('fuzz', 'answers.c', 'fixture.c', 'fuzz.c', 'seal.c',
    fuzzing ? [] : 'main.c', dependencies: world),
  link_args: fuzzing ? '-fsanitize=fuzzer' : [],
)

fuzz_targets = {
  'control': [daemon],
  'core': [],
  'corefile': [config, importer],
  'folding': [daemon],
  'handover': [life],
  'history': [history],
  'hosts': [config],
  'links': [host],
  'overrides': [life],
  'pods': [pods],
  'query': [],
  'reply': [],
  'resolv_conf': [config],
  'settings': [config],
  'snapshot': [],
  'stream': [listen, upstream],
}

fuzzers = []
foreach name, deps : fuzz_targets
  fuzzer = executable('fuzz_' + name, 'fuzz_@0@.c'.format(name), dependencies: [deps, fuzz])
  fuzzers += fuzzer
  test(name, fuzzer, suite: 'fuzz', timeout: 120,
    args: [fuzzing ? '-runs=0' : [], meson.current_source_dir() / 'corpus' / name])
endforeach
alias_target('fuzzers', fuzzers)
