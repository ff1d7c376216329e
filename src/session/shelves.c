#include "session/shelves.h"

#include "base/paths.h"
#include "core/mem.h"
#include "fs/walk.h"
#include "session/copying.h"
#include "session/excerpt.h"
#include "session/exposure.h"
#include "session/volumes.h"

#define MOUNT_FOLDER GUEST_FOLDER "/skills"
#define SHELF_ENTRIES_MAX 500

enum rank {
    RANK_USER,
    RANK_PROJECT,
    RANK_NAMED,
};

/* Under the home folder and under the project, after hutch's own. */
static const char *const shared_shelves[] = {".agents/skills", ".claude/skills"};

struct search {
    struct skills *skills;
    const struct notifier *notifier;
    enum rank rank;
    const struct project *project; /* on the host */
    const struct sandbox *sandbox; /* or inside */
    const struct cancel *cancel;
    size_t seen; /* files, be they usable or not */
};

static int shelve(struct search *search, struct skill *skill, const struct excerpt *file,
                  struct err *e) {
    int r = file->is_cut ? err_set(e, -EFBIG, "it is over %zu KiB", SKILL_FILE_MAX / KIB)
                         : skill_parse(buf_span(&file->text), skill, e);

    if (r > 0) {
        notify(search->notifier, NOTICE_DETAIL, "the skill in %s is not for models", skill->source);
        return 0;
    }
    if (r < 0 || skills_add(search->skills, skill, e) < 0) {
        return err_wrap(e, "%s/" SKILL_FILE, skill->source);
    }
    if (skill->name) {
        notify(search->notifier, NOTICE_DETAIL, "the skill in %s gives way to another named %s",
               skill->source, skill->name);
    }
    return 0;
}

/* A folder with no SKILL.md is no skill, and no fault. */
static int try_folder(struct search *search, const char *folder, struct err *e) {
    SCOPED(excerpt) struct excerpt file = EXCERPT_INIT(SKILL_FILE_MAX);
    SCOPED(skill) struct skill skill = {.source = xstrdup(folder), .rank = search->rank};
    SCOPED(mem) char *path = xasprintf("%s/" SKILL_FILE, folder);

    int r = search->sandbox ? excerpt_from_sandbox(search->sandbox, path, search->cancel, &file, e)
                            : excerpt_from_host(search->project, path, &file, e);
    if (r == -ENOENT || sandbox_is_fatal(r)) {
        return r == -ENOENT ? 0 : r;
    }
    search->seen++;
    skill.folder = search->sandbox ? xstrdup(folder) : NULL;
    if (r < 0 || shelve(search, &skill, &file, e) < 0) {
        notify(search->notifier, NOTICE_INFO, "skipping a skill: %s", e->msg);
    }
    return 0;
}

static int note_name(const struct walk_entry *entry, void *context) {
    struct strv *names = context;

    if (entry->type == DT_DIR || entry->type == DT_LNK) {
        strv_add(names, entry->name);
    }
    return names->count < SHELF_ENTRIES_MAX ? WALK_SKIP : WALK_STOP;
}

static int list_shelf(const struct search *search, const char *shelf, struct strv *names,
                      struct err *e) {
    SCOPED(entries) struct entries entries = {0};
    struct search_request request = {.path = shelf, .entries_max = SHELF_ENTRIES_MAX};

    if (!search->sandbox) {
        return walk(shelf, 0, note_name, names, e);
    }
    int r = excerpt_search(search->sandbox, OPERATION_LIST, request, &entries, search->cancel, e);
    for (size_t i = 0; r == 0 && i < entries.count; i++) {
        if (entries.items[i].kind == ENTRY_FOLDER || entries.items[i].kind == ENTRY_LINK) {
            strv_add(names, entries.items[i].path);
        }
    }
    return r;
}

static int search_shelf(struct search *search, const char *shelf, struct err *e) {
    SCOPED(strv) struct strv names = {0};

    int r = list_shelf(search, shelf, &names, e);
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        SCOPED(mem) char *folder = xasprintf("%s/%s", shelf, names.items[i]);
        r = try_folder(search, folder, e);
    }
    return r;
}

static int search_if_there(struct search *search, const char *base, const char *name,
                           struct err *e) {
    SCOPED(mem) char *shelf = xasprintf("%s/%s", base, name);

    int r = search_shelf(search, shelf, e);
    if (r < 0 && r != -ENOENT && r != -ENOTDIR && !sandbox_is_fatal(r)) {
        notify(search->notifier, NOTICE_INFO, "skipping a folder of skills: %s", e->msg);
    }
    return sandbox_is_fatal(r) ? r : 0;
}

static int search_usual(struct search *search, const char *own, const char *base, struct err *e) {
    int r = search_if_there(search, own, "skills", e);

    for (size_t i = 0; r == 0 && i < COUNT(shared_shelves); i++) {
        r = search_if_there(search, base, shared_shelves[i], e);
    }
    return r;
}

static int search_named(struct search *search, const char *given, struct err *e) {
    SCOPED(mem) char *folder = NULL;

    search->seen = 0;
    if (exposure_resolve(search->project, given, &folder, e) < 0 ||
        try_folder(search, folder, e) < 0 ||
        (search->seen == 0 && search_shelf(search, folder, e) < 0)) {
        return err_set(e, e->code, "--skills %s", e->msg);
    }
    if (search->seen == 0) {
        notify(search->notifier, NOTICE_INFO,
               "--skills %s: neither it nor a folder in it holds a " SKILL_FILE, given);
    }
    return 0;
}

static int mount_all(struct project *project, struct skills *skills, struct err *e) {
    for (struct skill *skill = skills->items; skill < skills->items + skills->count; skill++) {
        SCOPED(mem) char *real = NULL;
        if (exposure_resolve(project, skill->source, &real, e) == 0) {
            skill->folder = xasprintf(MOUNT_FOLDER "/%s", skill->name);
            mounts_add(&project->spec.mounts, MOUNT_PROTECTED, real, skill->folder);
        }
    }
    return copying_check_mounts(project, e) < 0 ? e->code
                                                : volumes_hide_own(&project->spec.mounts, e);
}

int shelves_search_host(const struct settings *settings, struct project *project,
                        const struct notifier *notifier, struct skills *skills, struct err *e) {
    struct search search = {skills, notifier, RANK_NAMED, project};
    SCOPED(mem) char *own = paths_config();
    SCOPED(mem) char *home = paths_home();

    for (size_t i = settings->skills.count; i-- > 0;) {
        if (search_named(&search, settings->skills.items[i], e) < 0) {
            return e->code;
        }
    }
    search.rank = RANK_USER;
    search_usual(&search, own, home, e);
    return skills->count > 0 ? mount_all(project, skills, e) : 0;
}

int shelves_search_project(const struct sandbox *sandbox, const struct cancel *cancel,
                           struct skills *skills, struct err *e) {
    struct search search = {skills, &sandbox->notifier, RANK_PROJECT, NULL, sandbox, cancel};
    SCOPED(mem) char *own = xasprintf("%s/.hutch", sandbox->guest.workspace);

    return search_usual(&search, own, sandbox->guest.workspace, e);
}
