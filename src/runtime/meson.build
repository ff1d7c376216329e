host_sources += files(
    'claim.c',
    'embed.c',
    'handover.c',
    'lease.c',
    'mounts.c',
    'runtime.c',
    'spec.c',
)
