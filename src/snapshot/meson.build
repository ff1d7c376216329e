host_sources += files(
    'ledger.c',
    'move.c',
    'narrow.c',
    'obeyed.c',
    'present.c',
    'prune.c',
    'record.c',
    'route.c',
    'studio.c',
    'tally.c',
)
