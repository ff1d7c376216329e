host_sources += files(
    'exec.c',
    'files.c',
    'gate.c',
    'hearing.c',
    'job.c',
    'jobs.c',
    'program.c',
    'request.c',
    'running.c',
    'sandbox.c',
    'shell.c',
    'vigil.c',
)
