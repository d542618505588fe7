# Every test runs with the kernel cache and without, except those of the kernel cache itself.
modes = {'off': ['--ignore-glob=test_*kernel*.py']}
if has_kernel_cache
  # The kernel cache makes no difference to these, so they run only once.
  once = ['config', 'doctor', 'flags', 'helm_chart', 'host_script', 'import', 'kubectl',
    'kubernetes_manifests', 'monitoring', 'node_alerts']
  off = modes['off']
  foreach name : once
    off += '--ignore=test_@0@.py'.format(name)
  endforeach
  modes = {'off': off, 'auto': []}
endif

# The script looks for its tools each time, so installing them needs no new `meson setup`.
foreach mode, args : modes
  test(
    'system-kernel-cache-' + mode,
    find_program('run'),
    args: args,
    env: {'NEARDNS_BUILD': meson.project_build_root(), 'NEARDNS_KERNEL_CACHE': mode},
    depends: [neardnsd, neardnsctl, neardns_node],
    suite: 'system',
    is_parallel: false,
    timeout: 1200,
  )
endforeach
