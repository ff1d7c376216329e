host_sources += files(
    'exec.c',
    'files.c',
    'gate.c',
    'request.c',
    'running.c',
    'sandbox.c',
    'shell.c',
)
