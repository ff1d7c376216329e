host_sources += files(
    'dial.c',
    'dial_address.c',
    'dial_race.c',
    'dial_tunnel.c',
    'hello.c',
    'lookup.c',
    'message.c',
    'policy.c',
    'rule.c',
    'spec.c',
    'target.c',
    'upstream.c',
)
