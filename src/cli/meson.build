cli_sources += files(
    'acp.c',
    'batch.c',
    'changes.c',
    'command.c',
    'common.c',
    'completion.c',
    'config.c',
    'cp.c',
    'doctor.c',
    'exec.c',
    'help.c',
    'image.c',
    'mcp.c',
    'models.c',
    'net.c',
    'prune.c',
    'rpc.c',
    'run.c',
    'sandbox.c',
    'session.c',
    'trust.c',
    'tui.c',
)

# Each shell's script is installed where that shell looks, and is also part of the program.
shell_scripts = []
foreach shell, place : {
    'bash': 'bash-completion/completions/hutch',
    'zsh': 'zsh/site-functions/_hutch',
    'fish': 'fish/vendor_completions.d/hutch.fish',
}
    script = files('shells/hutch.' + shell)
    install_data(script, rename: place, install_dir: get_option('datadir'))
    shell_scripts += custom_target(
        output: shell + '_script.h',
        input: script,
        capture: true,
        command: ['sh', '-c', 'od -An -v -tu1 "$1" | sed "s/[0-9][0-9]*/&,/g"', '-', '@INPUT@'],
    )
endforeach
