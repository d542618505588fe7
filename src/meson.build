# Each part lists the parts that it includes; tests/unit checks that these point one way.

cares = dependency('libcares', version: '>= 1.18')
confuse = dependency('libconfuse')
jansson = dependency('jansson')
ldns = dependency('ldns')
libuv = dependency('libuv')
threads = dependency('threads')

base = declare_dependency(include_directories: '.', dependencies: threads)

subdir('util')
subdir('stats')
subdir('wire')
subdir('cache')
subdir('resolver')
subdir('listen')
subdir('upstream')
subdir('config')
subdir('control')
subdir('daemon')
subdir('cli')
