host_sources += files(
    'audit.c',
    'bundle.c',
    'cargo.c',
    'copy.c',
    'receipt.c',
    'repository.c',
    'veil.c',
)
