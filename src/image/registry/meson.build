host_sources += files(
    'challenge.c',
    'client.c',
    'crew.c',
    'docker_config.c',
    'download.c',
    'login.c',
    'pull.c',
    'token.c',
)
