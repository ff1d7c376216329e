host_sources += files(
    'briefing.c',
    'network.c',
    'project.c',
    'review.c',
    'session.c',
    'volumes.c',
)
