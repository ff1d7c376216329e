# Programs that the tests here compare with other implementations.

foreach name : [
    'copy_play', 'exchange_pass', 'fs_grep', 'fs_walk', 'model_play', 'schema_match', 'snapshot',
    'toml_dump',
]
    executable(name, name + '.c', dependencies: libhutch)
endforeach

# These parts also run in the guest, on another libc.
foreach name : ['fs_grep', 'fs_walk']
    custom_target(
        output: name + '_musl',
        input: [musl_compile.process(name + '.c'), musl_shared],
        command: musl_link,
        build_by_default: true,
    )
endforeach

# Its hooks stand before the calls that change files.
hooks = []
foreach call : ['fchmod', 'fsync', 'mkdirat', 'renameat2', 'symlinkat', 'syncfs', 'unlinkat']
    hooks += '-Wl,--wrap=' + call
endforeach
executable('snapshot_steps', 'snapshot_steps.c', dependencies: libhutch, link_args: hooks)
