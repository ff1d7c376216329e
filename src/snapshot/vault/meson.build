host_sources += files(
    'camera.c',
    'collect.c',
    'folder.c',
    'object.c',
    'pack.c',
    'pack_writer.c',
    'packs.c',
    'stamps.c',
    'tree.c',
    'vault.c',
)
