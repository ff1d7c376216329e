host_sources += files(
    'client.c',
    'content.c',
    'peer.c',
    'peer_host.c',
    'peer_inside.c',
    'protocol.c',
    'tether.c',
)
