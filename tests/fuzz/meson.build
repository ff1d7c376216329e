# scripts/fuzz builds the fuzzer itself. Here its entry is only compiled, so that it is checked.
static_library('libfuzzer_entry', 'libfuzzer.c', include_directories: includes)

replay = executable(
    'replay',
    'addresses.c', 'documents.c', 'edit.c', 'engine.c', 'exchange.c', 'files.c', 'fuzz.c', 'gate.c',
    'git.c', 'lines.c', 'model.c', 'parcel.c', 'patterns.c', 'replay.c', 'terminal.c', 'wire.c',
    dependencies: libhutch,
)
test('corpus', replay, args: meson.current_source_dir() / 'corpus', timeout: 120)
