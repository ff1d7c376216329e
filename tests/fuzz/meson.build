# scripts/fuzz builds the fuzzer itself. Here its entry is only compiled, so that it is checked.
static_library('libfuzzer_entry', 'libfuzzer.c', include_directories: includes)

replay = executable(
    'replay',
    'documents.c', 'engine.c', 'exchange.c', 'fuzz.c', 'gate.c', 'model.c', 'parcel.c',
    'patterns.c', 'replay.c', 'terminal.c', 'wire.c',
    dependencies: libhutch,
)
test('corpus', replay, args: meson.current_source_dir() / 'corpus', timeout: 120)
