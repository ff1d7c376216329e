host_sources += files(
    'mcp_calls.c',
    'mcp_forms.c',
    'mcp_server.c',
    'placard.c',
    'turnstile.c',
    'workshop.c',
)
