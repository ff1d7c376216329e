host_sources += files(
    'assembly.c',
    'message.c',
    'model.c',
    'openai.c',
    'overflow.c',
    'refusal.c',
    'server.c',
    'sse.c',
)
