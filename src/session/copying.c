#include "session/copying.h"

#include <inttypes.h>

#include "config/hidden.h"
#include "core/file.h"
#include "core/mem.h"
#include "fs/walk.h"
#include "runtime/docker/endpoint.h"
#include "sandbox/delivery.h"
#include "session/volumes.h"
#include "snapshot/copy/cargo.h"
#include "snapshot/ledger.h"

bool copying_engine_is_remote(const struct settings *settings) {
    SCOPED(docker_endpoint) struct docker_endpoint endpoint = {0};

    if (settings_choose_external(settings) || settings_choose_kubernetes(settings)) {
        return true;
    }
    return !settings_choose_native(settings) &&
           docker_endpoint_find(&endpoint, &(struct err){0}) == 0 &&
           !span_starts(span_of(endpoint.address), "unix://");
}

/* A mount cannot hide what does not exist yet, nor what an editor replaces by a rename. */
void copying_choose(struct project *project, const struct notifier *notifier) {
    bool is_asked_for = strcmp(project->mount, "copy") == 0;

    if (!project->spec.project ||
        !(is_asked_for || project->is_far || project->settings.hidden.count > 0)) {
        return;
    }
    project->spec.holds_copy = project->is_copied = true;
    project->applies_itself = strcmp(project->mount, "rw") == 0;
    if (!is_asked_for) {
        notify(notifier, NOTICE_INFO, "%s, so the sandbox gets a copy, %s",
               settings_choose_external(&project->settings) ? "--connect can mount nothing"
               : settings_choose_kubernetes(&project->settings)
                   ? "a pod cannot mount this machine's files"
               : project->is_far ? "the engine cannot mount this machine's files"
                                 : "a mount cannot hide paths",
               project->applies_itself ? "whose changes are applied for you"
                                       : "which is never applied");
    }
}

bool copying_hides(const struct project *project, const char *path) {
    const char *rest = path_within(path, project->path);

    return rest && *rest && hidden_covers(&project->exclusions.globs, rest + 1);
}

static int check_still_hidden(const struct project *project, const struct ledger *ledger,
                              struct err *e) {
    SCOPED(buf) struct buf flags = BUF_INIT(300);
    const struct ledger_entry *turn = ledger_latest(ledger, DEED_TURN);

    if (project->exclusions.globs.count > 0 || !turn || turn->deed.exclusions.globs.count == 0) {
        return 0;
    }
    for (size_t i = 0; i < turn->deed.exclusions.globs.count; i++) {
        buf_printf(&flags, " --hide '%s'", turn->deed.exclusions.globs.items[i]);
    }
    return err_set(e, -EINVAL,
                   "conversation %s had paths hidden, and would now see them. Pass%s%s again, or "
                   "start a new one",
                   ledger->id, buf_text(&flags), flags.overflowed ? " and the rest" : "");
}

/* A copy starts with the work that waits, so one that applies itself would apply that too. */
static int check_still_waiting(const struct project *project, const struct ledger *ledger,
                               struct err *e) {
    if (!project->applies_itself || project->settings.mount || !ledger_is_waiting(ledger)) {
        return 0;
    }
    return err_set(e, -EINVAL,
                   "conversation %s has changes that wait for `hutch apply`. Pass --mount copy to "
                   "keep them waiting, or --mount rw to have them applied with the next ones",
                   ledger->id);
}

int copying_check_past(const struct project *project, const char *id, struct err *e) {
    SCOPED(vault) struct vault *vault = NULL;
    SCOPED(ledger) struct ledger *ledger = NULL;

    if (!project->spec.project ||
        vault_open(project->path, VAULT_EXISTING, &vault, &(struct err){0}) < 0 ||
        ledger_open(vault, id, VAULT_EXISTING, &ledger, &(struct err){0}) < 0) {
        return 0;
    }
    return check_still_hidden(project, ledger, e) < 0 ? e->code
                                                      : check_still_waiting(project, ledger, e);
}

struct hunt {
    struct veil veil;
    const char *folder; /* in the project: "", or a slash and a path */
    char *found;
};

static void hunt_drop(struct hunt *hunt) {
    veil_drop(&hunt->veil);
    free(hunt->found);
}

static int look_for_hidden(const struct walk_entry *entry, void *context) {
    struct hunt *hunt = context;
    SCOPED(mem) char *path = xasprintf("%s/%s", hunt->folder, entry->path);

    hunt->found = veil_matches_glob(&hunt->veil, path + 1) ? xstrdup(path + 1) : NULL;
    return hunt->found ? WALK_STOP : 0;
}

static int check_hidden(const struct project *project, const char *source, struct err *e) {
    SCOPED(hunt) struct hunt hunt = {.folder = path_within(source, project->path)};
    const char *shown = NULL;

    if (path_within(project->path, source)) {
        shown = "the whole project";
    } else if (copying_hides(project, source)) {
        shown = hunt.folder + 1;
    } else if (hunt.folder && veil_init(&hunt.veil, &project->exclusions, e) == 0) {
        walk(source, 0, look_for_hidden, &hunt, e);
        shown = hunt.found;
    }
    return shown ? err_set(e, -EINVAL,
                           "mounting %s would show %s in spite of --hide. Leave one of them out",
                           source, shown)
                 : 0;
}

static int check_far(const struct mount *mount, struct err *e) {
    struct stat st;

    if (mount->kind == MOUNT_PROTECTED && stat(mount->source, &st) == 0 && S_ISDIR(st.st_mode)) {
        return 0;
    }
    return err_set(e, -EINVAL,
                   "--volume %s: the engine cannot mount this machine's files. Only a folder with "
                   ":ro can be copied over; or use --sandbox native",
                   mount->source);
}

int copying_check_mounts(const struct project *project, struct err *e) {
    const struct mounts *mounts = &project->spec.mounts;

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (*mount->source && ((project->is_far && check_far(mount, e) < 0) ||
                               (project->exclusions.globs.count > 0 &&
                                check_hidden(project, mount->source, e) < 0))) {
            return e->code;
        }
    }
    return 0;
}

static bool is_wanted(const struct project *project, const struct mount *mount) {
    return mount->kind == MOUNT_PRIVATE || path_within(mount->target, GUEST_FOLDER) ||
           (strv_has(&project->chosen, mount->target) &&
            strcmp(mount->target, GUEST_WORKSPACE) != 0);
}

int copying_fall_back(struct project *project, const struct notifier *notifier, struct err *e) {
    SCOPED(mounts) struct mounts former = project->spec.mounts;

    project->spec.mounts = (struct mounts){0};
    for (size_t i = 0; i < former.count; i++) {
        const struct mount *mount = &former.items[i];
        if (is_wanted(project, mount)) {
            mounts_add(&project->spec.mounts, mount->kind, mount->source, mount->target);
        }
    }
    project->is_far = true;
    if (copying_check_mounts(project, e) < 0) {
        return e->code;
    }
    copying_choose(project, notifier);
    return volumes_hide_own(&project->spec.mounts, e);
}

static bool is_carried(const struct project *project, const struct mount *mount) {
    return project->is_far && *mount->source;
}

struct mount copying_adapt(const struct project *project, struct mount mount) {
    return is_carried(project, &mount) ? (struct mount){MOUNT_PRIVATE, "", mount.target} : mount;
}

struct load {
    const struct mounts *mounts;
    const struct mount *mount;
};

/* A mount within this one may be there to cover hutch's own files. */
static bool is_uncovered(const void *context, const char *path) {
    const struct load *load = context;
    SCOPED(mem) char *inside = xasprintf("%s/%s", load->mount->target, path);

    return mounts_find(load->mounts, inside) == load->mount;
}

static int pack_load(void *context, struct parcel_sink sink, struct err *e) {
    const struct load *load = context;
    struct packer packer = {sink, is_uncovered, load};
    struct bulk budget = CARGO_BUDGET;

    if (!cargo_spend(&budget, cargo_measure(&packer, load->mount->source, ""))) {
        return err_set(e, -EFBIG, "it takes more than %" PRIu64 " GiB or %" PRIu64 " files",
                       budget.bytes >> 30, budget.count);
    }
    return cargo_pack(&packer, load->mount->source, "", e);
}

int copying_carry(const struct project *project, const struct sandbox *sandbox,
                  const struct cancel *cancel, struct err *e) {
    const struct mounts *mounts = &project->spec.mounts;

    for (size_t i = 0; i < mounts->count; i++) {
        struct load load = {mounts, &mounts->items[i]};
        SCOPED(mem) char *target = sandbox_own_path(sandbox, load.mount->target);
        if (is_carried(project, load.mount) &&
            delivery_put(sandbox, (struct put_request){target, ""},
                         (struct delivery){pack_load, &load}, cancel, e) < 0) {
            return err_wrap(e, "cannot copy %s into the sandbox", load.mount->source);
        }
    }
    return 0;
}
