host_sources += files(
    'arrival.c',
    'kubectl.c',
    'kubernetes.c',
    'manifest.c',
    'member.c',
    'policy.c',
    'scrutiny.c',
)
