unit_tests = [
    'agent', 'core', 'dns', 'edit', 'git', 'glob', 'grep', 'ignore', 'regex', 'schema', 'streams', 'text',
    'toml', 'upstream', 'walk', 'walls', 'wire',
]

foreach name : unit_tests
    program = executable('test_' + name, 'test_' + name + '.c', dependencies: [libhutch, cmocka])
    test(name, program, timeout: 120)
endforeach

# These have OpenSSL itself at the other end.
foreach name : ['hello', 'seal']
    program = executable(
        'test_' + name, 'test_' + name + '.c', dependencies: [libhutch, cmocka, dependency('openssl')],
    )
    test(name, program, timeout: 120)
endforeach

# These look names up and connect, so they run in a network of their own.
foreach name : ['dial', 'lookup']
    program = executable(
        'test_' + name, 'test_' + name + '.c', 'island.c', dependencies: [libhutch, cmocka],
    )
    test(name, find_program('island'), args: program, timeout: 120)
endforeach
