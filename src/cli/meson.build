cli_sources += files(
    'config.c',
    'doctor.c',
    'exec.c',
    'help.c',
    'main.c',
    'models.c',
    'net.c',
    'run.c',
    'sandbox.c',
    'session.c',
    'trust.c',
    'tui.c',
)
