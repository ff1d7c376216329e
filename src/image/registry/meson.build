host_sources += files(
    'challenge.c',
    'docker_config.c',
    'download.c',
    'layers.c',
    'login.c',
    'pull.c',
    'registry.c',
    'token.c',
)
