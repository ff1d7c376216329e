host_sources += files(
    'chat.c',
    'content.c',
    'herald.c',
    'lifetime.c',
    'link.c',
    'params.c',
    'picker.c',
    'places.c',
    'stored.c',
    'switchboard.c',
    'ticker.c',
    'toolcall.c',
    'turn.c',
    'wishes.c',
)

subdir('wrap')
