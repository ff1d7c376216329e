project(
    'hutch', 'c',
    version: '0.1.0',
    license: 'MIT',
    meson_version: '>= 0.61',
    default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')

# Shared with the guest, which another compiler driver builds.
common_args = [
    '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
    '-Wshadow', '-Wconversion', '-Wformat=2', '-Wvla',
    '-Wmissing-prototypes', '-Wno-missing-field-initializers', '-fstack-protector-strong',
]

add_project_arguments(
    common_args,
    cc.get_supported_arguments('-Wjump-misses-init', '-fstack-clash-protection'),
    '-DHUTCH_VERSION="@0@"'.format(meson.project_version()),
    language: 'c',
)
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
    add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

subdir('src')

hutch = executable(
    'hutch', 'src/cli/main.c', cli_sources, shell_scripts,
    dependencies: libhutch,
    install: true,
)

# In a cross build this runs through the exe_wrapper, as make_filters does.
make_manual = executable(
    'make_manual', 'src/cli/make_manual.c',
    objects: hutch.extract_objects(cli_sources),
    dependencies: libhutch,
)
custom_target(
    output: 'man1',
    command: [make_manual, '@OUTPUT@'],
    install: true,
    install_dir: get_option('mandir'),
)

# For the Python wheel, which may go to a machine that has only libc. Where the distribution has no
# archive of a library, the shared one comes in through hutch_archive.
executable(
    'hutch-standalone',
    objects: hutch.extract_all_objects(recursive: false),
    link_with: hutch_archive,
    link_args: '-s',
    dependencies: [
        cc.find_library('jansson', static: true, required: false),
        cc.find_library('uv_a', static: true, required: false),
    ],
    build_by_default: false,
)

if get_option('tests')
    subdir('tests')
endif
