host_sources += files(
    'linebreak.c',
    'rows.c',
    'width.c',
)
