#include "snapshot/merge/survey.h"

#include "core/fd.h"
#include "core/file.h"
#include "snapshot/merge/names.h"

#define CHANGED "has changed in the meantime"

struct survey {
    struct plan *plan;
    enum survey_kind kind;
    struct strv *conflicts;
    int count;
    struct err first;
};

static bool link_is(int parent_fd, const char *name, struct span target) {
    char found[PATH_MAX];
    ssize_t len = readlinkat(parent_fd, name, found, sizeof found);

    return len >= 0 && span_equal((struct span){found, (size_t)len}, target);
}

static bool file_is(int parent_fd, const char *name, struct span content) {
    struct err unreadable;
    SCOPED(fd) int fd = file_open_regular(parent_fd, name, O_RDONLY | O_NOFOLLOW, &unreadable);
    char block[64 * KIB];
    ssize_t len = -1;

    while (fd >= 0 && (len = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0) {
        if (!span_equal((struct span){block, (size_t)len}, span_shift(&content, (size_t)len))) {
            return false;
        }
    }
    return len == 0 && content.len == 0;
}

/* Leaves `st` zeroed if nothing is there. */
static bool look(int parent_fd, const char *name, struct stat *st) {
    *st = (struct stat){0};
    return fstatat(parent_fd, name, st, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT;
}

static bool is_untouched_since(int parent_fd, const char *name, const struct stat *then) {
    struct stat now;

    return look(parent_fd, name, &now) && now.st_ino == then->st_ino &&
           now.st_mode == then->st_mode && now.st_size == then->st_size &&
           now.st_ctim.tv_sec == then->st_ctim.tv_sec &&
           now.st_ctim.tv_nsec == then->st_ctim.tv_nsec;
}

static bool is_special(mode_t mode) {
    return S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode) || S_ISBLK(mode);
}

/* Returns 1 if what `st` describes is the node, or 0. The mode of a folder is not compared. Content
 * is, since times cannot show an edit within the clock's last tick. */
static int matches(struct vault *vault, int parent_fd, const char *name, const struct stat *st,
                   const struct node *node, struct err *e) {
    SCOPED(buf) struct buf content = BUF_INIT(SIZE_MAX);
    bool link = node->kind == NODE_LINK && S_ISLNK(st->st_mode);
    bool file = node->kind == NODE_FILE && S_ISREG(st->st_mode) &&
                (st->st_mode & ACCESSPERMS) == node->mode;

    if (!link && !file) {
        return (node->kind == NODE_ABSENT && st->st_mode == 0) ||
               (node->kind == NODE_FOLDER && S_ISDIR(st->st_mode)) ||
               (node_is_special(node) && is_special(st->st_mode));
    }
    if (vault_read(vault, &node->id, &content, e) < 0) {
        return e->code;
    }
    return (link ? link_is : file_is)(parent_fd, name, buf_span(&content)) &&
           is_untouched_since(parent_fd, name, st);
}

int survey_confirm(const struct plan *plan, const struct step *step, int parent_fd, struct err *e) {
    struct stat st;
    int r = look(parent_fd, step->name, &st)
                ? matches(plan->vault, parent_fd, step->name, &st, &step->found, e)
                : 0;

    return r == 0 ? err_set(e, -ESTALE, "%s " CHANGED, step->path) : MIN(r, 0);
}

static void refuse(struct survey *s, struct step *step, const char *why) {
    step->left = true;
    strv_add(s->conflicts, step->path);
    if (s->count++ == 0) {
        err_set(&s->first, -ESTALE, "%s %s", step->path, why);
    }
}

/* Returns 1 once `found` is set to a state that the landing knows of, or 0. */
static int recognise(struct survey *s, struct step *step, int parent_fd, const struct stat *st,
                     struct err *e) {
    const struct node states[] = {step->before, step->after, {NODE_ABSENT}};
    bool swaps = (step->before.kind == NODE_FOLDER) != (step->after.kind == NODE_FOLDER);
    size_t count = s->kind == SURVEY_START ? 1 : swaps ? 3 : 2;

    for (size_t i = 0; i < count; i++) {
        int r = matches(s->plan->vault, parent_fd, step->name, st, &states[i], e);
        if (r != 0) {
            step->found = states[i];
            return r;
        }
    }
    return 0;
}

static bool is_ours(uid_t owner) {
    return owner == geteuid() || geteuid() == 0;
}

static bool is_mode_of(const struct node *folder, mode_t mode) {
    return mode == folder->mode || mode == (folder->mode | MODE_LIFTED);
}

static void survey_folder(struct survey *s, struct step *step, int parent_fd, mode_t mode) {
    bool lasts = step->before.kind == NODE_FOLDER && step->after.kind == NODE_FOLDER;

    step->locked = faccessat(parent_fd, step->name, R_OK | W_OK | X_OK, 0) < 0;
    step->found.mode = (uint16_t)mode;
    if (s->kind == SURVEY_START && mode != step->before.mode) {
        refuse(s, step, CHANGED);
    } else if (lasts && !is_mode_of(&step->before, mode) && !is_mode_of(&step->after, mode)) {
        step->goal.mode = step->found.mode; /* the user has set it since */
    } else if (lasts && step->goal.mode != mode && !is_ours(step->uid)) {
        refuse(s, step, "belongs to another user");
    }
}

/* Whether we may add, replace or remove the step's name in its folder. */
static bool may_alter(const struct step *step, const struct step *parent, int parent_fd) {
    struct stat st;

    if (fstat(parent_fd, &st) < 0) {
        return false;
    }
    if (faccessat(parent_fd, ".", W_OK | X_OK, 0) < 0) {
        /* The mode of the project itself is in no snapshot, so a kill would leave it lifted. */
        return errno == EACCES && step->parent > 0 && is_ours(parent->uid);
    }
    return !(st.st_mode & S_ISVTX) || is_ours(parent->uid) || is_ours(step->uid) ||
           step->found.kind == NODE_ABSENT;
}

static int survey_on_disk(struct survey *s, struct step *step, struct step *parent, struct err *e) {
    SCOPED(fd) int parent_fd = plan_open(s->plan, step->parent, O_PATH);
    struct stat st;

    if (parent_fd < 0 || !look(parent_fd, step->name, &st)) {
        refuse(s, step, errno == ENAMETOOLONG ? "has too long a name" : "cannot be reached");
        return 0;
    }
    if (s->kind == SURVEY_REVERT && !step->touched &&
        (step->before.kind != NODE_FOLDER || !S_ISDIR(st.st_mode))) {
        step->left = true;
        return 0;
    }
    int r = recognise(s, step, parent_fd, &st, e);
    if (r <= 0) {
        refuse(s, step, CHANGED);
        return r;
    }
    if (step->found.kind != NODE_ABSENT) {
        step->uid = st.st_uid;
        step->gid = st.st_gid;
    }
    if (step->found.kind == NODE_FOLDER) {
        survey_folder(s, step, parent_fd, st.st_mode & ACCESSPERMS);
    }
    if (step_removes(step) || step_writes(step) || step_makes_folder(step)) {
        if (may_alter(step, parent, parent_fd)) {
            parent->entered = true;
        } else {
            refuse(s, step, "is in a folder that you may not write in");
        }
    }
    return 0;
}

static int survey_step(struct survey *s, struct step *step, struct err *e) {
    struct step *parent = &s->plan->steps[step->parent];
    bool back = s->kind == SURVEY_TAKE_BACK || s->kind == SURVEY_REVERT;
    bool parent_there = parent->found.kind == NODE_FOLDER;

    step->found = (struct node){NODE_ABSENT};
    step->goal = back ? step->before : step->after;
    step->uid = parent->uid;
    step->gid = parent->gid;
    step->home = parent_there ? step->parent : parent->home;
    step->going = 0;
    step->locked = step->entered = false;
    step->left = parent->left;
    if (step->left) {
        return 0;
    }
    if (node_is_opaque(&step->before) || step->after.kind == NODE_OMITTED) {
        refuse(s, step, "is not stored in the snapshots");
    } else if (!names_may_be_written(step->path)) {
        refuse(s, step, "could be taken for .git");
    } else if (parent_there) {
        return survey_on_disk(s, step, parent, e);
    }
    return 0;
}

static bool holds_more_than(const struct plan *plan, size_t folder, size_t count) {
    int fd = plan_open(plan, folder, O_RDONLY);
    SCOPED(dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);

    for (size_t seen = 0; dir && dir_next(dir); seen++) {
        if (seen == count) {
            return true;
        }
    }
    return false;
}

/* A folder that is to go may hold what no snapshot shows, such as a repository. It then stays. */
static void survey_removal(struct survey *s, size_t index) {
    struct step *step = &s->plan->steps[index];

    if (step->found.kind == NODE_FOLDER && holds_more_than(s->plan, index, step->going)) {
        if (step->goal.kind != NODE_ABSENT) {
            refuse(s, step, "is in the way, and holds what no snapshot has, such as a .git");
        }
        /* Not left: what it holds is still dealt with, and its mode may have been lifted. */
        step->left = false;
        step->goal = step->before.kind == NODE_FOLDER ? step->before : step->after;
    } else {
        s->plan->steps[step->parent].going++;
    }
}

int survey_plan(struct plan *plan, enum survey_kind kind, struct strv *conflicts, struct err *e) {
    struct survey s = {plan, kind, conflicts};
    struct step *project = &plan->steps[0];
    struct stat st;

    if (fstat(plan->project_fd, &st) < 0) {
        return err_sys(e, "%s", vault_project(plan->vault));
    }
    project->found = project->goal = project->before;
    project->uid = st.st_uid;
    project->gid = st.st_gid;
    for (size_t i = 1; i < plan->count; i++) {
        if (survey_step(&s, &plan->steps[i], e) < 0) {
            return err_wrap(e, "check %s", plan->steps[i].path);
        }
    }
    for (size_t i = plan->count - 1; i > 0; i--) {
        if (step_removes(&plan->steps[i])) {
            survey_removal(&s, i);
        }
    }
    if (s.count > 0) {
        *e = s.first;
    }
    return s.count;
}
