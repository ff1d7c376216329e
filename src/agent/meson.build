host_sources += files(
    'agent.c',
    'history.c',
    'transcript.c',
    'status.c',
)
