host_sources += files(
    'agent.c',
    'content.c',
    'editor.c',
    'errand.c',
    'inbox.c',
    'inward.c',
    'serve.c',
    'shapes.c',
    'sieve.c',
    'terminals.c',
    'turn.c',
    'wrap.c',
)
