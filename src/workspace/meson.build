host_sources += files(
    'door.c',
    'post.c',
    'record.c',
    'workspace.c',
)
