host_sources += files(
    'connection.c',
    'container.c',
    'demands.c',
    'demux.c',
    'docker.c',
    'endpoint.c',
    'engine.c',
    'kept.c',
    'pull.c',
    'sweep.c',
)
