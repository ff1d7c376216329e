host_sources += files(
    'claim.c',
    'embed.c',
    'lease.c',
    'mounts.c',
    'runtime.c',
    'spec.c',
)
