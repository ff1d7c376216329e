shared_sources += files(
    'buf.c',
    'crew.c',
    'err.c',
    'fd.c',
    'file.c',
    'mem.c',
    'removal.c',
    'span.c',
    'strv.c',
    'utf8.c',
)
