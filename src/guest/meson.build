# The guest is static, on musl, so that it runs in any image.

guest_sources = files(
    'account.c',
    'bounds.c',
    'call.c',
    'catcher.c',
    'changes.c',
    'child.c',
    'complete.c',
    'descendants.c',
    'doors.c',
    'exec.c',
    'expendable.c',
    'exports.c',
    'files.c',
    'identity.c',
    'inventory.c',
    'lodger.c',
    'loopback.c',
    'main.c',
    'names.c',
    'netlink.c',
    'network.c',
    'pod.c',
    'quota.c',
    'read.c',
    'redirect.c',
    'relay.c',
    'resolver.c',
    'search.c',
    'sentry.c',
    'setup.c',
    'shell.c',
    'shutters.c',
    'spill.c',
    'stdio_passing.c',
    'sudo_service.c',
    'sudo_shim.c',
    'transfer.c',
    'visit.c',
    'warden.c',
    'worker.c',
)

filters = custom_target(
    output: 'filters.h',
    capture: true,
    command: executable(
        'make_filters', 'make_filters.c', '../core/span.c',
        include_directories: includes,
        dependencies: dependency('libseccomp', version: '>= 2.5'),
    ),
)

musl_gcc = find_program('musl-gcc')

# A cross file that does not name it would get this machine's, and a guest that cannot run.
musl_target = run_command(musl_gcc, '-dumpmachine', check: true).stdout().split('-')[0]
own_target = run_command(cc.cmd_array(), '-dumpmachine', check: true).stdout().split('-')[0]
if musl_target != own_target
    error('musl-gcc builds for @0@, not @1@. Name the right one in the cross file'.format(
        musl_target, own_target))
endif

musl_args = [
    '-std=gnu11', '-O2', '-ffunction-sections', '-fdata-sections',
    '-Wall', '-Wextra', '-Wjump-misses-init',
    '-I' + meson.project_source_root() / 'src', '-I' + meson.current_build_dir(),
] + common_args + (get_option('werror') ? ['-Werror'] : [])

musl_link = [musl_gcc, '-static', '-s', '-Wl,--gc-sections', '-o', '@OUTPUT@', '@INPUT@']

musl_compile = generator(
    musl_gcc,
    arguments: musl_args + ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
)

# One object, so that the tests can link it too without compiling it again.
musl_shared = custom_target(
    output: 'shared.o',
    input: musl_compile.process(shared_sources, preserve_path_from: meson.project_source_root()),
    command: [musl_gcc, '-r', '-nostdlib', '-Wl,--unique', '-o', '@OUTPUT@', '@INPUT@'],
)

filter_object = custom_target(
    output: 'filter.o',
    input: ['filter.c', filters],
    depfile: 'filter.d',
    command: [musl_gcc, musl_args, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT0@', '-o', '@OUTPUT@'],
)

guest_program = custom_target(
    output: 'hutch-guest',
    input: [filter_object, musl_compile.process(guest_sources), musl_shared],
    command: musl_link,
)

# The compiler does not report an .incbin as a dependency, so this header holds a checksum of it.
guest_program_header = custom_target(
    output: 'guest_program.h',
    input: guest_program,
    capture: true,
    command: ['sh', '-c', 'echo "#define GUEST_PROGRAM_FILE $2 /* $(cksum < "$1") */"', '-',
              '@INPUT@', '"@INPUT@"'],
)
