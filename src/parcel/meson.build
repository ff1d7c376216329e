shared_sources += files(
    'pack.c',
    'parcel.c',
    'unpack.c',
)
