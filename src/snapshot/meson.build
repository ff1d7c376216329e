host_sources += files(
    'bookmark.c',
    'deed.c',
    'ledger.c',
    'move.c',
    'narrow.c',
    'obeyed.c',
    'present.c',
    'prune.c',
    'pulse.c',
    'route.c',
    'studio.c',
    'tally.c',
)
