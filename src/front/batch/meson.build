host_sources += files(
    'batch.c',
    'board.c',
    'leeway.c',
    'rations.c',
    'results.c',
    'shift.c',
    'stint.c',
    'tasks.c',
)
