host_sources += files('external.c')
