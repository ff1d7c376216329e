host_sources += files(
    'card.c',
    'card_request.c',
    'hunks.c',
    'inked.c',
    'linebreak.c',
    'markdown.c',
    'markdown_code.c',
    'markdown_inline.c',
    'markdown_margin.c',
    'markdown_table.c',
    'rows.c',
    'width.c',
)
