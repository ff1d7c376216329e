host_sources += files(
    'audit.c',
    'bundle.c',
    'cargo.c',
    'copy.c',
    'intake.c',
    'repository.c',
    'veil.c',
)
