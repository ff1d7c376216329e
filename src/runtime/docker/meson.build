host_sources += files(
    'config.c',
    'connection.c',
    'container.c',
    'demands.c',
    'demux.c',
    'docker.c',
    'endpoint.c',
    'engine.c',
    'kept.c',
    'login.c',
    'pull.c',
    'sweep.c',
)
