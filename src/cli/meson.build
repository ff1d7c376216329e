cli_sources += files(
    'config.c',
    'doctor.c',
    'exec.c',
    'help.c',
    'main.c',
    'net.c',
    'run.c',
    'session.c',
    'trust.c',
    'tui.c',
)
