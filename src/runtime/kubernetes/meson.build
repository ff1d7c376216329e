host_sources += files(
    'arrival.c',
    'kubectl.c',
    'kubernetes.c',
    'manifest.c',
    'policy.c',
    'scrutiny.c',
)
