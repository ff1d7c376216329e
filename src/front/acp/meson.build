host_sources += files(
    'link.c',
)
