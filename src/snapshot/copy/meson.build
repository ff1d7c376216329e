host_sources += files(
    'bundle.c',
    'cargo.c',
    'copy.c',
    'history.c',
    'intake.c',
    'repository.c',
    'veil.c',
)
