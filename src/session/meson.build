host_sources += files(
    'authorities.c',
    'briefing.c',
    'logbook.c',
    'network.c',
    'project.c',
    'review.c',
    'session.c',
    'setup.c',
    'volumes.c',
)
