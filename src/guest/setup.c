#include "guest/setup.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "guest/account.h"
#include "guest/bounds.h"
#include "guest/lodger.h"
#include "guest/pod.h"
#include "guest/sentry.h"
#include "guest/sudo.h"
#include "guest/warden.h"

#define GIT_MARK "# From hutch, "

static const char *find_shell(void) {
    static const char *const shells[] = {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash",
                                         "/bin/sh",   "/usr/bin/sh",   "/busybox/sh"};
    for (size_t i = 0; i < COUNT(shells); i++) {
        if (access(shells[i], X_OK) == 0) {
            return shells[i];
        }
    }
    return NULL;
}

/* An engine in a virtual machine mounts an empty folder where it cannot reach the real one. */
static int check_project(const struct guest_setup *setup, struct err *e) {
    SCOPED(mem) char *path = xasprintf(GUEST_WORKSPACE "/%s", setup->witness);
    struct stat st;

    if (lstat(path, &st) == 0) {
        return 0;
    }
    if (errno == EACCES) {
        return err_set(e, -EACCES,
                       "the sandbox is denied access to %s. If SELinux is enforcing, label a copy "
                       "of the project container_file_t, or use --sandbox native",
                       setup->host_path);
    }
    return err_set(e, MOUNT_UNSEEN,
                   "the sandbox does not see the files of %s: the engine cannot reach that folder. "
                   "Share it with the engine's machine, or use --sandbox native or --mount copy",
                   setup->host_path);
}

/* Lets the host's paths, as they stand in logs and build files, lead to the project. Where the
 * image has something of its own in that place, it stays. */
static void link_host_path(const struct guest_setup *setup) {
    const char *host_path = setup->host_path;
    struct err ignored;

    if (bounds_may_replace(setup, host_path) && file_make_parents(host_path, 0755, &ignored) == 0) {
        symlink(GUEST_WORKSPACE, host_path);
    }
}

static int prepare_folders(const struct guest_setup *setup, const struct identity *user,
                           struct err *e) {
    for (size_t i = 0; i < setup->own_folders.count; i++) {
        if (account_own_folder(user, setup->own_folders.items[i], e) < 0) {
            return e->code;
        }
    }
    if (!*setup->host_path) {
        return 0;
    }
    link_host_path(setup);
    return check_project(setup, e);
}

static bool last_mark_is(struct span text, const char *mark) {
    bool is_same = false;

    for (struct span line; span_split(&text, '\n', &line);) {
        is_same = span_starts(line, GIT_MARK) ? span_is(line, mark) : is_same;
    }
    return is_same;
}

/* git refuses a repository that belongs to someone else, as a mounted one may. In a workspace, what
 * the user has set since stands until the host's settings change. */
static void prepare_git(const struct guest_setup *setup, const struct identity *user,
                        const char *home) {
    SCOPED(mem) char *path = xasprintf("%s/.gitconfig", home);
    SCOPED(mem) char *mark = xasprintf(GIT_MARK "%" PRIx64, span_fnv1a(span_of(setup->git_config)));
    SCOPED(mem)
    char *text = xasprintf("\n%s\n[safe]\n\tdirectory = *\n%s", mark, setup->git_config);
    SCOPED(buf) struct buf present = BUF_INIT(MIB);
    struct err ignored;

    file_read(AT_FDCWD, path, &present, &ignored);
    if (!last_mark_is(buf_span(&present), mark) && bounds_may_change(setup, path) &&
        file_write(AT_FDCWD, path, O_CREAT | O_APPEND, span_of(text), &ignored) == 0) {
        chown(path, user->uid, user->gid);
    }
}

static void build_env(const struct place *place, struct strv *env) {
    strv_putenv(env, "PATH=" PLACE_DEFAULT_PATH);
    for (char **variable = environ; *variable; variable++) {
        strv_putenv(env, *variable);
    }
    /* LANG would do too, but has every program load a dozen files, and doubles a shell's start. */
    if (!strv_getenv(env, "LANG") && !strv_getenv(env, "LC_CTYPE")) {
        strv_putenv(env, "LC_CTYPE=C.UTF-8");
    }
    SCOPED(mem) char *path = xasprintf(SUDO_FOLDER ":%s", strv_getenv(env, "PATH"));
    strv_setenv(env, "PATH", path);
    strv_setenv(env, "HOME", place->user.home);
    strv_setenv(env, "USER", place->user.name);
    strv_setenv(env, "LOGNAME", place->user.name);
    if (place->shell) {
        strv_setenv(env, "SHELL", place->shell);
    }
}

static int describe(const struct place *place, const struct strv *env, struct buf *answer,
                    struct err *e) {
    struct guest_info info = {WIRE_VERSION,
                              place->shell,
                              *env,
                              .workspace = place->workspace,
                              .folder =
                                  place->lodging.folder ? place->lodging.folder : GUEST_FOLDER,
                              .spills = place->spills};

    if (!guest_info_code(ENCODE_TO(answer), &info)) {
        return err_set(e, -E2BIG, "the image's variables take more than %zu KiB",
                       answer->max / KIB);
    }
    return 0;
}

static void guest_setup_drop(struct guest_setup *setup) {
    strv_drop(&setup->own_folders);
    strv_drop(&setup->host_folders);
    strv_drop(&setup->mount_points);
}

static int furnish(struct guest_setup *setup, struct network *network, struct place *place,
                   struct strv *env, struct err *e) {
    place->workspace = GUEST_WORKSPACE;
    place->scratch = GUEST_SCRATCH;
    place->spills = GUEST_SPILLS;
    bounds_survey(setup);
    if (bounds_check_mounts(setup, e) < 0 ||
        account_create(setup, place->shell, &place->user, e) < 0) {
        return e->code;
    }
    prepare_git(setup, &place->user, place->user.home);
    if (strcmp(place->user.home, "/root") != 0) {
        prepare_git(setup, &place->user, "/root");
    }
    if (prepare_folders(setup, &place->user, e) < 0 ||
        (place->sudo_listener = sudo_install(setup, &place->user, e)) < 0 ||
        network_start(network, e) < 0 || network_open_doors(network, setup, e) < 0 ||
        warden_confine(&place->user, e) < 0 ||
        (setup->pod.is_shut && sentry_post(setup->pod.api_address, e) < 0)) {
        return e->code;
    }
    if (setup->pod.is_pod) {
        pod_forget_variables();
    }
    build_env(place, env);
    network_export(network, env);
    expendable_init(&place->expendable);
    return 0;
}

static int lodge(const struct guest_setup *setup, struct network *network, struct place *place,
                 struct strv *env, struct err *e) {
    place->sudo_listener = place->expendable.score_fd = -1;
    return network_start(network, e) < 0 ? e->code : lodger_settle(setup, place, env, e);
}

int setup_run(struct span hello, struct network *network, struct place *place, struct buf *answer,
              struct err *e) {
    SCOPED(guest_setup) struct guest_setup setup = {0};
    SCOPED(strv) struct strv env = {0};

    if (!guest_setup_code(DECODE_FROM(hello), &setup) || setup.version != WIRE_VERSION) {
        return err_set(e, -EPROTO, "the guest speaks protocol %d and the host %u", WIRE_VERSION,
                       setup.version);
    }
    place->shell = find_shell();
    place->lease_ms = (int64_t)MIN(setup.lease_ms, INT64_MAX / 2);
    int r = place->lodging.folder ? lodge(&setup, network, place, &env, e)
                                  : furnish(&setup, network, place, &env, e);
    place->descriptors = network->usual_descriptors;
    return r < 0 ? r : describe(place, &env, answer, e);
}
