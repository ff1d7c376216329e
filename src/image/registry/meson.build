host_sources += files(
    'challenge.c',
    'crew.c',
    'docker_config.c',
    'download.c',
    'login.c',
    'pull.c',
    'registry.c',
    'token.c',
)
