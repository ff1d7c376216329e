host_sources += files(
    'archive.c',
    'authorities.c',
    'briefing.c',
    'logbook.c',
    'network.c',
    'project.c',
    'redaction.c',
    'review.c',
    'session.c',
    'setup.c',
    'volumes.c',
)
