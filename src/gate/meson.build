host_sources += files(
    'message.c',
    'policy.c',
    'rule.c',
    'spec.c',
    'target.c',
)
