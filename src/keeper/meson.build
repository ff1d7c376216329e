host_sources += files(
    'desk.c',
    'flow.c',
    'hub.c',
    'keeper.c',
    'leases.c',
    'link.c',
    'lookout.c',
)
