#include "session/project.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "config/hidden.h"
#include "config/settings.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "git/identity.h"
#include "git/path.h"
#include "git/worktree.h"
#include "session/cluster.h"
#include "session/copying.h"
#include "session/lodging.h"
#include "session/terms.h"
#include "session/volumes.h"

/* The guest and a shell need about this much. */
#define MEMORY_MIN (16 * MIB)
#define PIDS_MIN 16

void project_drop(struct project *project) {
    free(project->path);
    free(project->inside);
    free(project->git_config);
    buf_drop(&project->pod_patch);
    strv_drop(&project->chosen);
    strv_drop(&project->configs);
    exclusions_drop(&project->exclusions);
    mounts_drop(&project->spec.mounts);
    strv_drop(&project->spec.hidden);
    strv_drop(&project->spec.gate.rules);
    strv_drop(&project->env);
    network_drop(&project->network);
    settings_drop(&project->recorded);
    workspace_drop(&project->workspace);
}

/* Nobody means to hand over all their keys and files just by being in a certain folder. */
static const char *choose_mount(const struct settings *settings, const char *path,
                                const struct notifier *notifier) {
    if (settings->mount) {
        return settings->mount;
    }
    if (!paths_holds_home(path)) {
        return settings->hidden.count > 0 ? "copy" : "rw";
    }
    notify(notifier, NOTICE_INFO,
           "not mounting %s, which holds your home; start in a project, or pass --mount rw", path);
    return "none";
}

static enum mount_kind project_mount_kind(const struct project *project) {
    return strcmp(project->mount, "ro") == 0 ? MOUNT_PROTECTED : MOUNT_SHARED;
}

static int resolve_mounts(const struct settings *settings, struct project *project, struct err *e) {
    struct mounts *mounts = &project->spec.mounts;

    if (project->spec.project && !project->is_copied) {
        mounts_add(mounts, project_mount_kind(project), project->path, GUEST_WORKSPACE);
    }
    for (size_t i = 0; i < settings->volumes.count; i++) {
        if (volumes_add_shared(mounts, settings->volumes.items[i], e) < 0) {
            return e->code;
        }
    }
    for (size_t i = 0; i < settings->private_folders.count; i++) {
        if (volumes_add_private(mounts, settings->private_folders.items[i], e) < 0) {
            return e->code;
        }
    }
    return 0;
}

/* Returns the project's git folder on the host. A copy brings its repository along. */
static char *show_repository(struct project *project, const struct notifier *notifier) {
    SCOPED(mounts) struct mounts unused = {0};

    if (!project->spec.project) {
        return xstrdup("");
    }
    return git_worktree_mount(project->path, project_mount_kind(project),
                              project->is_copied ? &unused : &project->spec.mounts, notifier);
}

static int resolve_exclusions(const struct settings *settings, struct project *project,
                              struct err *e) {
    hidden_add_patterns(&settings->hidden, project->path, &project->exclusions.globs);
    strv_add_all(&project->spec.hidden, &project->exclusions.globs);
    if (!project->spec.project) {
        return 0;
    }
    for (size_t i = 0; i < settings->own_files.count; i++) {
        const char *rest = path_within(settings->own_files.items[i], project->path);
        if (rest && *rest) {
            strv_add(&project->exclusions.paths, rest + 1);
        }
    }
    return volumes_exclude(&project->spec.mounts, project->path, &project->exclusions.paths, e);
}

/* The mounts that nobody asked for. Each step covers what those before it have shown. */
static int complete_mounts(struct project *project, const struct notifier *notifier,
                           struct err *e) {
    struct mounts *mounts = &project->spec.mounts;

    project->chosen = mounts_host_targets(mounts);
    SCOPED(mem) char *git_folder = show_repository(project, notifier);
    project->spec.git_config = project->git_config = git_identity_config(git_folder);
    return volumes_hide_own(mounts, e);
}

int project_resolve_env(const struct settings *settings, const struct notifier *notifier,
                        struct strv *env, struct err *e) {
    for (size_t i = 0; i < settings->env.count; i++) {
        const char *item = settings->env.items[i];
        SCOPED(mem) char *name = xmemdup(item, strcspn(item, "="));
        const char *value =
            strchr(item, '=') ? item + strlen(name) + 1 : settings_getenv(settings, name);
        if (!*name || strpbrk(name, " \t\r\n")) {
            return err_set(e, -EINVAL,
                           "--env: \"%s\" is no name for a variable; write NAME or NAME=VALUE",
                           name);
        }
        if (value) {
            strv_setenv(env, name, value);
        } else if (!strv_getenv(&settings->secret_values, name)) {
            notify(notifier, NOTICE_INFO, "%s is not set here, so it is not set inside", name);
        }
    }
    return 0;
}

static int resolve_limits(const struct settings *settings, struct limits *out, struct err *e) {
    if (settings_memory_bytes(settings) < MEMORY_MIN) {
        return err_set(e, -EINVAL, "--memory must be at least %zum", MEMORY_MIN / MIB);
    }
    if (settings_pids(settings) < PIDS_MIN) {
        return err_set(e, -EINVAL, "--pids must be at least %d", PIDS_MIN);
    }
    *out = (struct limits){
        .memory_bytes = {settings_memory_bytes(settings), settings->memory_bytes > 0},
        .millicpus = {(uint64_t)(settings->cpus * 1000 + 0.5), settings->cpus > 0},
        .pids = {settings_pids(settings), settings->pids > 0},
        .disk_bytes = {settings->disk_bytes, settings->disk_bytes > 0},
    };
    return 0;
}

static int check_engine_options(const struct settings *settings, struct err *e) {
    uint64_t count;

    if (settings->gpus && strcmp(settings->gpus, "all") != 0 &&
        (!span_number(span_of(settings->gpus), 10, &count) || count == 0 || count > 1024)) {
        return err_set(e, -EINVAL, "--gpus must be all or a number from 1 up, not \"%s\"",
                       settings->gpus);
    }
    if (settings_choose_native(settings) && (settings->gpus || settings->oci_runtime)) {
        return err_set(
            e, -EINVAL,
            "--%s is for an engine, and the native sandbox has none; use --sandbox docker",
            settings->gpus ? "gpus" : "oci-runtime");
    }
    return 0;
}

/* A workspace needs it only once. */
static int check_dockerfile(const struct project *project, struct err *e) {
    const char *path = project->workspace.exists ? NULL : project->spec.dockerfile;
    SCOPED(fd) int fd = path ? file_open_regular(AT_FDCWD, path, O_RDONLY, e) : -1;

    return path && fd < 0 ? err_set(e, -EINVAL, "--dockerfile must name a file: %s", e->msg) : 0;
}

static void protect_file(struct mounts *mounts, const char *real) {
    SCOPED(strv) struct strv places = {0};

    git_path_find_writable(mounts, real, &places);
    for (size_t i = 0; i < places.count; i++) {
        mounts_pin_parents(mounts, places.items[i]);
        mounts_add(mounts, MOUNT_PROTECTED, real, places.items[i]);
    }
}

/* The user's config, that of --config, a pod's patch and a kubeconfig need no trust, and may widen
 * the next sandbox or name a program for the host. So wherever they show inside, they are made
 * read-only. */
static void protect_config(const struct settings *settings, struct project *project) {
    SCOPED(mem) char *folder = paths_config();
    SCOPED(strv) struct strv paths = {0};

    strv_push(&paths, xasprintf("%s/config.toml", folder));
    if (settings->config) {
        strv_add(&paths, settings->config);
    }
    cluster_list_configs(settings, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        char *real = realpath(paths.items[i], NULL);
        if (real) {
            protect_file(&project->spec.mounts, real);
            strv_push(&project->configs, real);
        }
    }
}

static int resolve_workspace(struct project *project, const struct notifier *notifier,
                             struct err *e) {
    struct workspace *workspace = &project->workspace;
    const char *name = project->asked->workspace;

    project->settings = *project->asked;
    if (name && workspace_find(project->path, name, workspace, e) < 0) {
        return e->code;
    }
    return workspace->exists
               ? terms_inherit(workspace, &project->settings, &project->recorded, notifier, e)
               : 0;
}

static int describe(struct project *project, const struct notifier *notifier, struct err *e) {
    const struct settings *settings = &project->settings;

    project->inside = xcalloc(PATH_MAX, 1);
    snprintf(project->inside, PATH_MAX, GUEST_WORKSPACE);
    struct cluster_spec cluster = {0};
    if (lodging_check(project->asked, notifier, e) < 0 ||
        cluster_resolve(project->asked, &project->pod_patch, &cluster, e) < 0 ||
        resolve_workspace(project, notifier, e) < 0) {
        return e->code;
    }
    project->mount = choose_mount(settings, project->path, notifier);
    project->setup = settings->setup;
    if (project->workspace.exists) {
        project->settings.setup = NULL; /* it has run, and needs nothing of the network */
    }
    project->spec = (struct spec){
        .runtime = settings->runtime,
        .image = settings->image,
        .dockerfile = settings->dockerfile,
        .project = strcmp(project->mount, "none") == 0 ? NULL : project->path,
        .user = settings->user,
        .oci_runtime = settings->oci_runtime,
        .gpus = settings->gpus,
        .workspace = project->workspace.folder,
        .kept = project->workspace.kept,
        .connection = {settings->connect, (uint64_t)settings->connect_timeout_ms,
                       (uint64_t)settings->lease_ms, settings->leaves_running},
        .cluster = cluster,
        .gate.folder = project->path,
    };
    project->is_far = project->workspace.exists ? project->workspace.record.is_far
                                                : copying_engine_is_remote(settings);
    copying_choose(project, notifier);
    if (check_engine_options(settings, e) < 0 || check_dockerfile(project, e) < 0 ||
        resolve_limits(settings, &project->spec.limits, e) < 0 ||
        project_resolve_env(settings, notifier, &project->env, e) < 0 ||
        network_resolve(settings, &project->env, &project->network, &project->spec.gate, e) < 0 ||
        resolve_mounts(settings, project, e) < 0 || resolve_exclusions(settings, project, e) < 0 ||
        copying_check_mounts(project, e) < 0 || complete_mounts(project, notifier, e) < 0) {
        return e->code;
    }
    protect_config(settings, project);
    return 0;
}

int project_resolve(const struct settings *settings, const struct notifier *notifier,
                    struct project *project, struct err *e) {
    const char *given = settings_working_dir(settings);
    struct stat st;

    project->path = realpath(given, NULL);
    if (!project->path || stat(project->path, &st) < 0 || !S_ISDIR(st.st_mode)) {
        return err_set(e, -EINVAL, "cannot work in %s: %s. Name a folder with --working-dir", given,
                       strerror(project->path ? ENOTDIR : errno));
    }
    project->asked = settings;
    return describe(project, notifier, e);
}

int project_refresh(struct project *project, const struct notifier *notifier, struct err *e) {
    struct project bare = {.path = mem_take(&project->path), .asked = project->asked};

    project_drop(project);
    *project = bare;
    return describe(project, notifier, e);
}
