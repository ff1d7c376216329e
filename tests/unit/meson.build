unit_tests = [
    'agent',
    'audience',
    'batch',
    'card',
    'compaction',
    'controls',
    'core',
    'dns',
    'dockerfile',
    'dockerignore',
    'draft',
    'edit',
    'editor',
    'endpoint',
    'exchange',
    'extend',
    'git',
    'glob',
    'greeting',
    'grep',
    'ignore',
    'image',
    'inspection',
    'keys',
    'kubernetes',
    'markdown',
    'parcel',
    'pathmap',
    'picture',
    'policy',
    'process',
    'recall',
    'regex',
    'rows',
    'schema',
    'secret',
    'sieve',
    'store',
    'streams',
    'terminal',
    'text',
    'toml',
    'transcript',
    'trunk',
    'turnstile',
    'tui',
    'upstream',
    'vault',
    'walk',
    'walls',
    'wire',
    'workspace',
]

foreach name : unit_tests
    program = executable('test_' + name, 'test_' + name + '.c', dependencies: [libhutch, cmocka])
    test(name, program, timeout: 120)
endforeach

# These have OpenSSL itself at the other end.
foreach name : ['authority', 'hello', 'seal']
    program = executable(
        'test_' + name, 'test_' + name + '.c', 'pair.c',
        dependencies: [libhutch, cmocka, dependency('openssl')],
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
