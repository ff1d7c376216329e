shared_sources += files(
    'channel.c',
    'codec.c',
    'dns.c',
    'frame.c',
    'message.c',
    'network.c',
    'trunk.c',
)
