host_sources += files(
    'journal.c',
    'landing.c',
    'lines.c',
    'merge.c',
    'names.c',
    'patch.c',
    'patch_binary.c',
    'plan.c',
    'survey.c',
)
