unit_tests = [
    'agent', 'core', 'dns', 'edit', 'git', 'glob', 'grep', 'ignore', 'regex', 'schema', 'streams', 'text',
    'toml', 'walk', 'walls', 'wire',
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
