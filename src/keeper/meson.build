host_sources += files(
    'desk.c',
    'flow.c',
    'hub.c',
    'keeper.c',
    'link.c',
    'lookout.c',
)
