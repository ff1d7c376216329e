host_sources += files(
    'catalog.c',
    'chronicle.c',
    'chronicle_atif.c',
    'chronicle_text.c',
    'database.c',
    'gallery.c',
    'hold.c',
    'schema.c',
    'scribe.c',
    'sqlite.c',
    'store.c',
)
