shared_sources += files(
    'channel.c',
    'codec.c',
    'frame.c',
    'message.c',
    'network.c',
    'trunk.c',
)
