host_sources += files(
    'cgroup.c',
    'enter.c',
    'native.c',
    'origin.c',
    'plan.c',
    'root.c',
    'root_host.c',
    'root_image.c',
    'root_mounts.c',
    'storage.c',
    'tenant.c',
)
