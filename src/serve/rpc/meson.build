host_sources += files(
    'boxes.c',
    'call.c',
    'exec.c',
    'files.c',
    'files_names.c',
    'framing.c',
    'image.c',
    'method.c',
    'network.c',
    'options.c',
    'outlet.c',
    'server.c',
)
