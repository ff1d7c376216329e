/*
 * A landing is a survey and then the stages in carry_out(). All new content is written, under
 * temporary names, before the first path changes, and each path changes in one system call. So
 * after a kill every path is as one snapshot or the other has it, and finishing, taking back and
 * reverting after a failure are the same stages after another survey.
 */
#include "snapshot/merge/landing.h"

#include <signal.h>

#include "core/fd.h"
#include "core/file.h"
#include "snapshot/merge/journal.h"
#include "snapshot/merge/survey.h"

/* With more steps, syncing the whole file system is quicker than syncing each file. */
#define SYNC_EACH_MAX 256

struct staged_name {
    char text[64];
};

static struct staged_name staged_name(const struct plan *plan, size_t index) {
    struct staged_name name;

    snprintf(name.text, sizeof name.text, "%s%zu", plan->prefix, index);
    return name;
}

/* Some of these errors mean only that someone was quicker. */
static int step_failed(const struct step *step, const char *verb, struct err *e) {
    if (errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == ELOOP ||
        errno == EEXIST || errno == ENOTEMPTY) {
        return err_set(e, -ESTALE, "%s has changed in the meantime", step->path);
    }
    return err_sys(e, "%s %s", verb, *step->path ? step->path : "the project");
}

/* What is replaced keeps its owner, and what root adds belongs to the owner of its folder. This is
 * as far as we may: most users can give nothing away, and some file systems have no owners. */
static void give_owner(int fd, const struct step *step) {
    bool root = geteuid() == 0;

    if (root || step->found.kind != NODE_ABSENT) {
        int r = fchownat(fd, "", root ? step->uid : (uid_t)-1, step->gid, AT_EMPTY_PATH);
        (void)r;
    }
}

/* For what we have just made, where a refusal means that the file system has no modes. */
static int give_mode(int fd, mode_t mode) {
    return fchmod(fd, mode) < 0 && errno != EPERM && errno != EOPNOTSUPP ? -1 : 0;
}

/* The sticky and set-group-id bits are in no snapshot, so a folder keeps those that it has. */
static int set_folder_mode(int fd, mode_t mode) {
    struct stat st;

    if (fstat(fd, &st) < 0) {
        return -1;
    }
    mode &= ACCESSPERMS;
    return (st.st_mode & ACCESSPERMS) == mode
               ? 0
               : give_mode(fd, mode | (st.st_mode & (S_ISGID | S_ISVTX)));
}

static int sync_one(const struct plan *plan, int fd) {
    return plan->count <= SYNC_EACH_MAX && fsync(fd) < 0 && errno != EINVAL ? -1 : 0;
}

static int sync_all(struct plan *plan, size_t index, struct err *e) {
    if (index > 0 || plan->count <= SYNC_EACH_MAX) {
        return 0;
    }
    SCOPED(fd) int fd = plan_open(plan, 0, O_RDONLY);
    return fd < 0 || syncfs(fd) < 0 ? err_sys(e, "sync the project") : 0;
}

static int lift(struct plan *plan, size_t index, struct err *e) {
    const struct step *step = &plan->steps[index];

    if (!step->locked || !step->entered) {
        return 0;
    }
    SCOPED(fd) int fd = plan_open(plan, index, O_RDONLY);
    return fd < 0 || set_folder_mode(fd, step->found.mode | MODE_LIFTED) < 0
               ? step_failed(step, "unlock", e)
               : 0;
}

/* These two return 0, or -1 and errno. */
static int stage_file(const struct plan *plan, const struct step *step, int home_fd,
                      const char *name, struct span content) {
    SCOPED(fd) int fd = openat(home_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0) {
        return -1;
    }
    int r = fd_write_all(fd, content);
    if (r < 0) {
        errno = -r;
        return -1;
    }
    give_owner(fd, step);
    return give_mode(fd, step->goal.mode & ACCESSPERMS) < 0 ? -1 : sync_one(plan, fd);
}

static int stage_link(const struct step *step, int home_fd, const char *name,
                      const struct buf *target) {
    struct stat st;

    if (target->len == 0 || strlen(buf_text(target)) != target->len) {
        errno = EINVAL;
        return -1;
    }
    if (symlinkat(buf_text(target), home_fd, name) < 0) {
        return -1;
    }
    SCOPED(fd) int fd = openat(home_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &st) == 0 && S_ISLNK(st.st_mode)) {
        give_owner(fd, step);
    }
    return 0;
}

static int stage(struct plan *plan, size_t index, struct err *e) {
    const struct step *step = &plan->steps[index];
    SCOPED(buf) struct buf content = BUF_INIT(SIZE_MAX);

    if (!step_writes(step)) {
        return 0;
    }
    if (vault_read(plan->vault, &step->goal.id, &content, e) < 0) {
        return err_wrap(e, "read %s", step->path);
    }
    struct staged_name name = staged_name(plan, index);
    SCOPED(fd) int home_fd = plan_open(plan, step->home, O_PATH);
    int r = home_fd < 0 ? -1
            : step->goal.kind == NODE_LINK
                ? stage_link(step, home_fd, name.text, &content)
                : stage_file(plan, step, home_fd, name.text, buf_span(&content));
    return r < 0 ? step_failed(step, "write", e) : 0;
}

/* Staging takes time. What was edited during it is found here, before anything has changed. */
static int confirm(struct plan *plan, size_t index, struct err *e) {
    const struct step *step = &plan->steps[index];

    if (step->found.kind == NODE_ABSENT || (!step_removes(step) && !step_writes(step))) {
        return 0;
    }
    SCOPED(fd) int parent_fd = plan_open(plan, step->parent, O_PATH);
    return parent_fd < 0 ? step_failed(step, "check", e) : survey_confirm(plan, step, parent_fd, e);
}

static int remove_old(struct plan *plan, size_t index, struct err *e) {
    struct step *step = &plan->steps[index];

    if (!step_removes(step)) {
        return 0;
    }
    SCOPED(fd) int parent_fd = plan_open(plan, step->parent, O_PATH);
    if (parent_fd >= 0 && survey_confirm(plan, step, parent_fd, e) < 0) {
        return e->code;
    }
    if (parent_fd >= 0 &&
        unlinkat(parent_fd, step->name, step->found.kind == NODE_FOLDER ? AT_REMOVEDIR : 0) == 0) {
        step->found = (struct node){NODE_ABSENT};
        step->touched = true;
        return 0;
    }
    if (errno == ENOTEMPTY && step->goal.kind == NODE_ABSENT) {
        step->goal = step->found; /* something has been put there since the survey */
        return 0;
    }
    return step_failed(step, "remove", e);
}

static int make_folder(struct step *step, int parent_fd, struct err *e) {
    if (mkdirat(parent_fd, step->name, MODE_LIFTED) < 0) {
        return step_failed(step, "make the folder", e);
    }
    step->touched = true;
    SCOPED(fd)
    int fd = openat(parent_fd, step->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        return step_failed(step, "make the folder", e);
    }
    give_owner(fd, step);
    return 0;
}

static int put_new(struct plan *plan, size_t index, struct err *e) {
    struct step *step = &plan->steps[index];

    if (!step_writes(step) && !step_makes_folder(step)) {
        return 0;
    }
    SCOPED(fd) int parent_fd = plan_open(plan, step->parent, O_PATH);
    SCOPED(fd) int home_fd = parent_fd < 0 ? -1 : plan_open(plan, step->home, O_PATH);
    if (home_fd < 0) {
        return step_failed(step, "write", e);
    }
    if (step->goal.kind == NODE_FOLDER) {
        return make_folder(step, parent_fd, e);
    }
    struct staged_name name = staged_name(plan, index);
    if (survey_confirm(plan, step, parent_fd, e) < 0) {
        return e->code;
    }
    unsigned flags = step->found.kind == NODE_ABSENT ? RENAME_NOREPLACE : 0;
    if (renameat2(home_fd, name.text, parent_fd, step->name, flags) < 0 &&
        (errno != EINVAL || renameat(home_fd, name.text, parent_fd, step->name) < 0)) {
        return step_failed(step, "write", e);
    }
    step->touched = true;
    return 0;
}

static int settle(struct plan *plan, size_t index, struct err *e) {
    const struct step *step = &plan->steps[index];
    bool moves = step->locked || !node_equal(&step->found, &step->goal);

    if (step->left || step->goal.kind != NODE_FOLDER || (!moves && !step->entered)) {
        return 0;
    }
    SCOPED(fd) int fd = plan_open(plan, index, O_RDONLY);
    return fd < 0 || (moves && set_folder_mode(fd, step->goal.mode) < 0) || sync_one(plan, fd) < 0
               ? step_failed(step, "set the mode of", e)
               : 0;
}

static int carry_out(struct plan *plan, struct strv *conflicts, struct err *e) {
    static const struct {
        int (*take)(struct plan *plan, size_t index, struct err *e);
        bool deepest_first;
    } stages[] = {
        {lift},    {stage},        {sync_all}, {confirm}, {remove_old, true},
        {put_new}, {settle, true}, {sync_all},
    };

    for (size_t s = 0; s < COUNT(stages); s++) {
        for (size_t n = 0; n < plan->count; n++) {
            size_t index = stages[s].deepest_first ? plan->count - 1 - n : n;
            int r = stages[s].take(plan, index, e);
            if (r == -ESTALE) {
                strv_add(conflicts, plan->steps[index].path);
            }
            if (r < 0) {
                return r;
            }
        }
    }
    return 0;
}

/* Removes the staged content of this landing, whichever process left it. */
static void sweep(const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        const struct step *step = &plan->steps[i];
        bool folder = step->before.kind == NODE_FOLDER || step->after.kind == NODE_FOLDER;
        int fd = folder ? plan_open(plan, i, O_RDONLY) : -1;
        SCOPED(dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
        for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
            if (span_starts(span_of(entry->d_name), plan->prefix)) {
                unlinkat(fd, entry->d_name, 0);
            }
        }
    }
}

static int resume(struct plan *plan, enum survey_kind kind, bool force, struct strv *conflicts,
                  struct err *e) {
    sweep(plan);
    int r = survey_plan(plan, kind, conflicts, e);
    if (r < 0 || (r > 0 && !force)) {
        return e->code;
    }
    r = carry_out(plan, conflicts, e);
    if (r < 0) {
        sweep(plan);
    }
    return r;
}

/* After the failure in `e`. What someone else has changed since is theirs, and stays. */
static int revert(struct plan *plan, struct err *e) {
    SCOPED(strv) struct strv theirs = {0};
    struct err first = *e, second;

    if (resume(plan, SURVEY_REVERT, true, &theirs, &second) < 0 ||
        landing_close(plan->vault, &second) < 0) {
        return err_set(e, -EIO, "%s; and what was written could not be taken back: %s", first.msg,
                       second.msg);
    }
    return e->code;
}

/* The signals that end a program politely wait until the project is whole again. */
static sigset_t hold_signals(void) {
    static const int held[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    sigset_t set, former;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(held); i++) {
        sigaddset(&set, held[i]);
    }
    pthread_sigmask(SIG_BLOCK, &set, &former);
    return former;
}

static void held_signals_drop(const sigset_t *former) {
    pthread_sigmask(SIG_SETMASK, former, NULL);
}

int landing_run(struct vault *vault, const struct landing *landing, struct strv *conflicts,
                struct err *e) {
    SCOPED(landing) struct landing unfinished = {0};
    SCOPED(landing_plan) struct plan plan = PLAN_INIT;

    int r = landing_find(vault, &unfinished, e);
    if (r != 0) {
        return r < 0 ? r : err_set(e, -EBUSY, "an earlier apply or undo was cut short");
    }
    if (plan_make(vault, landing, &plan, e) < 0 ||
        survey_plan(&plan, SURVEY_START, conflicts, e) != 0) {
        return e->code;
    }
    SCOPED(held_signals) sigset_t former __attribute__((unused)) = hold_signals();
    if (journal_write(vault, landing, e) < 0) {
        return e->code;
    }
    return carry_out(&plan, conflicts, e) < 0 ? revert(&plan, e) : 0;
}

int landing_resume(struct vault *vault, enum landing_way way, bool force, struct strv *conflicts,
                   struct err *e) {
    SCOPED(landing) struct landing landing = {0};
    SCOPED(landing_plan) struct plan plan = PLAN_INIT;

    int r = landing_find(vault, &landing, e);
    if (r <= 0) {
        return r < 0 ? r : err_set(e, -ENOENT, "no apply or undo was cut short");
    }
    if (plan_make(vault, &landing, &plan, e) < 0) {
        return e->code;
    }
    SCOPED(held_signals) sigset_t former __attribute__((unused)) = hold_signals();
    return resume(&plan, way == LANDING_FINISH ? SURVEY_FINISH : SURVEY_TAKE_BACK, force, conflicts,
                  e);
}
