includes = include_directories('.')

shared_sources = [] # use libc alone, and are built twice: for the host, and into the guest
host_sources = []
cli_sources = []

foreach folder : [
    'core', 'wire', 'fs', 'parcel', 'base', 'gate', 'config', 'image', 'image/registry', 'runtime',
    'runtime/docker', 'runtime/native', 'runtime/external', 'runtime/kubernetes', 'git',
    'workspace', 'keeper', 'sandbox',
    'model', 'store', 'mcp', 'snapshot', 'snapshot/vault', 'snapshot/merge', 'snapshot/copy',
    'tools', 'agent', 'session', 'serve', 'serve/rpc', 'front', 'front/tui', 'front/acp',
    'front/batch', 'cli',
]
    subdir(folder)
endforeach
subdir('guest')

libraries = [
    dependency('jansson', version: '>= 2.13'),
    dependency('libuv'),
    dependency('threads'),
    # Loaded on first use: see base/library.h.
    dependency('libcurl', version: '>= 7.77').partial_dependency(compile_args: true),
    dependency('libssl', version: '>= 3').partial_dependency(compile_args: true),
    dependency('yaml-0.1').partial_dependency(compile_args: true),
    dependency('libgit2', version: '>= 1.1').partial_dependency(compile_args: true),
    dependency('zlib').partial_dependency(compile_args: true),
    dependency('libarchive', version: '>= 3.6').partial_dependency(compile_args: true),
    dependency('sqlite3', version: '>= 3.37').partial_dependency(compile_args: true),
    dependency('libutf8proc', version: '>= 2.6').partial_dependency(compile_args: true),
]

hutch_archive = static_library(
    'hutch', shared_sources, host_sources, guest_program_header,
    include_directories: [includes, include_directories('guest')],
    dependencies: libraries,
)

libhutch = declare_dependency(
    link_with: hutch_archive,
    include_directories: includes,
    dependencies: libraries,
)
