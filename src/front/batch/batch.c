#include "front/batch/batch.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/document.h"
#include "base/paths.h"
#include "base/signals.h"
#include "config/settings.h"
#include "core/mem.h"
#include "front/batch/rations.h"
#include "front/batch/shift.h"
#include "model/client.h"
#include "session/session.h"
#include "snapshot/vault/object.h"

#define EXIT_SOME_FAILED 1
#define AT_A_TIME_MAX 10000
#define MISTAKES_MAX 20

struct batch {
    struct settings settings;
    struct board board;
    struct cancel cancel;
    const char *path;
    char *found_url;
    struct tasks tasks;
    struct leeway leeway;
    struct results results;
};

static void batch_drop(struct batch *batch) {
    results_drop(&batch->results);
    leeway_drop(&batch->leeway);
    tasks_drop(&batch->tasks);
    free(batch->found_url);
    board_drop(&batch->board);
    settings_drop(&batch->settings);
}

static int check_read_often(const char *option, const char *path, struct err *e) {
    struct stat st;

    return !path || (strcmp(path, "-") != 0 && (stat(path, &st) < 0 || S_ISREG(st.st_mode)))
               ? 0
               : err_set(e, -EINVAL, "--%s is read for each task, so it must be a file, not %s",
                         option, path);
}

static int check_settings(const struct settings *settings, struct err *e) {
    if (settings->workspace) {
        return err_set(e, -EINVAL,
                       "each task of a batch gets a sandbox of its own, so it cannot use the "
                       "workspace %s. Leave out %s",
                       settings->workspace, settings->given[OPTION_OF(workspace) - options].source);
    }
    if (settings->jobs > AT_A_TIME_MAX) {
        return err_set(e, -EINVAL, "--jobs must be at most %d; split the file among machines",
                       AT_A_TIME_MAX);
    }
    if (settings->retries_failed && !settings->out) {
        return err_set(e, -EINVAL, "--retry-failed needs --out, which says what has failed");
    }
    for (size_t i = 0; i < settings->attachments.count; i++) {
        if (check_read_often("attach", settings->attachments.items[i], e) < 0) {
            return e->code;
        }
    }
    return check_read_often("schema", settings->schema, e) < 0
               ? e->code
               : check_read_often("instructions", settings->instructions, e);
}

/* A standing "rw" was meant for one conversation at a time, so only the flag gives that. */
static int choose_mount(struct batch *batch, const struct flags *flags, struct err *e) {
    struct settings *settings = &batch->settings;
    const char *project = batch->leeway.project;

    if (flags_have(flags, "mount") || (settings->mount && strcmp(settings->mount, "rw") != 0)) {
        return 0;
    }
    bool is_home = paths_holds_home(project);
    if (is_home) {
        board_say(&batch->board, STYLE_DIM, NULL,
                  "not copying %s, which holds your home; start in a project, or pass --mount copy",
                  project);
    }
    return option_set(OPTION_OF(mount), settings, is_home ? "none" : "copy", "default", e);
}

static int load_settings(struct batch *batch, const struct flags *flags, struct err *e) {
    struct settings *settings = &batch->settings;

    if (flags->words.count != 2) {
        return err_set(e, -EINVAL, "name one file of tasks, as in: hutch batch tasks.jsonl -j 10");
    }
    batch->path = flags->words.items[1];
    if (settings_load(flags, settings, e) < 0) {
        return e->code;
    }
    if (settings->out && strcmp(settings->out, "-") == 0) {
        settings->out = NULL;
    }
    const char *folder = settings_working_dir(settings);
    batch->leeway = (struct leeway){settings, realpath(folder, NULL)};
    if (!batch->leeway.project) {
        return err_set(e, -errno, "cannot work in %s: %s. Name a folder with --working-dir", folder,
                       strerror(errno));
    }
    return check_settings(settings, e) < 0 ? e->code : choose_mount(batch, flags, e);
}

/* Returns its real path, or NULL if it is no regular file. */
static const char *keep_out_of_copies(struct settings *settings, const char *path) {
    struct stat st;
    char *real = stat(path, &st) == 0 && S_ISREG(st.st_mode) ? realpath(path, NULL) : NULL;

    if (real) {
        strv_push(&settings->own_files, real);
    }
    return real;
}

static int read_tasks(struct batch *batch, struct err *e) {
    if (document_read(batch->path, &batch->cancel, &batch->tasks.text, e) < 0) {
        return cancel_is_cause(e->code) ? e->code : err_wrap(e, "cannot read the tasks");
    }
    bool is_stdin = strcmp(batch->path, "-") == 0;
    const char *real = keep_out_of_copies(&batch->settings, is_stdin ? "/dev/stdin" : batch->path);
    SCOPED(mem)
    char *folder = real ? xmemdup(real, (size_t)MAX(strrchr(real, '/') - real, 1)) : NULL;
    if (folder && !paths_holds_home(folder)) {
        batch->leeway.folder = mem_take(&folder);
    }
    return 0;
}

static void hear_rehearsal(void *board, const struct event *event) {
    board_hear(board, NULL, false, event);
}

/* A model that was looked for is every task's, whatever servers come and go. Otherwise a local one
 * that is down for a moment would send the tasks to any provider whose key is set. */
static int keep_model(struct batch *batch, const struct server *server, struct err *e) {
    batch->settings.found_url = batch->found_url = server_url(server, server->provider->path);
    batch->settings.found_provider = server->provider->name;
    return option_set(OPTION_OF(model), &batch->settings, server->model, "default", e);
}

/* A dry run of the batch's own settings, so that a fault in them is told once. */
static enum status rehearse(struct batch *batch, struct err *e) {
    SCOPED(settings) struct settings settings = settings_derive(&batch->settings);
    SCOPED(session) struct session session = {0};
    struct event_sink sink = {hear_rehearsal, &batch->board};

    settings.dry_run = true;
    enum status status = session_open(&session, &settings, sink, &batch->cancel, e);
    return status == STATUS_DONE && session.agent.model &&
                   keep_model(batch, client_server(session.agent.model), e) < 0
               ? STATUS_USAGE_ERROR
               : status;
}

/* Lines tend to have the same options, so `passed` holds the sets that need no second look. */
static int check_line(struct batch *batch, struct task task, json_t *passed, struct err *e) {
    SCOPED(json) json_t *line = NULL;

    int r = tasks_add(&batch->tasks, task, &line, e);
    if (r < 0 || !line) {
        return r;
    }
    SCOPED(json) json_t *own_options = json_copy(line);
    json_object_del(own_options, "id");
    json_object_del(own_options, "task");
    SCOPED(mem) char *key = json_dumps(own_options, JSON_COMPACT);
    if (json_object_get(passed, key) && !json_object_get(line, "file")) {
        return 0;
    }
    if (stint_check(&batch->leeway, line, &batch->cancel, e) < 0) {
        return e->code;
    }
    json_object_set_new(passed, key, json_true());
    return 0;
}

static int check_tasks(struct batch *batch, struct err *e) {
    SCOPED(json) json_t *passed = json_pack("{s:b}", "{}", true);
    const char *name = document_name(batch->path);
    struct span rest = buf_span(&batch->tasks.text);
    unsigned mistakes = 0;

    if (tasks_check_count(&batch->tasks, e) < 0) {
        return e->code;
    }
    for (struct task task = {.number = 1};
         mistakes < MISTAKES_MAX && span_split(&rest, '\n', &task.line); task.number++) {
        int r = check_line(batch, task, passed, e);
        if (r < 0 && !cancel_is_cause(r)) {
            board_say(&batch->board, STYLE_ERROR, NULL, "%s, line %u: %s", name, task.number,
                      e->msg);
            mistakes++;
        }
        if (cancel_check(&batch->cancel, e) < 0) {
            return e->code;
        }
    }
    if (mistakes > 0) {
        return err_set(e, -EINVAL, "nothing was started. Mend %s%s",
                       mistakes > 1 ? "those lines" : "that line",
                       rest.len > 0 ? "; the rest were not read" : "");
    }
    return batch->tasks.count > 0 ? 0 : err_set(e, -EINVAL, "%s holds no task", name);
}

static int open_results(struct batch *batch, struct err *e) {
    struct settings *settings = &batch->settings;

    keep_out_of_copies(settings, "/dev/stdout");
    keep_out_of_copies(settings, "/dev/stderr");
    if (!settings->out) {
        return 0;
    }
    if (results_open(&batch->results, settings->out, settings->dry_run, &batch->tasks, e) < 0) {
        return err_wrap(e, "--out");
    }
    keep_out_of_copies(settings, settings->out);
    if (batch->results.was_mended) {
        board_say(&batch->board, STYLE_DIM, NULL,
                  "the last line of %s was cut short, and is removed", settings->out);
    }
    return 0;
}

static enum status prepare(struct batch *batch, const struct flags *flags, struct err *e) {
    if (load_settings(batch, flags, e) < 0 || read_tasks(batch, e) < 0) {
        return status_of_failure(e->code, STATUS_USAGE_ERROR);
    }
    enum status status = rehearse(batch, e);
    if (status == STATUS_DONE &&
        (sha1_load(e) < 0 || check_tasks(batch, e) < 0 ||
         rations_secure(MIN(batch->settings.jobs, batch->tasks.count), e) < 0 ||
         open_results(batch, e) < 0)) {
        return status_of_failure(e->code, STATUS_USAGE_ERROR);
    }
    return status;
}

static void tell_of_edits(struct batch *batch) {
    const struct task *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < batch->tasks.count; i++) {
        const struct task *task = &batch->tasks.items[i];
        if (task->is_edited && task_is_finished(task) && count++ == 0) {
            first = task;
        }
    }
    if (first) {
        board_say(&batch->board, STYLE_ERROR, NULL,
                  "%zu of those changed after getting a result, first on line %u. To run one "
                  "again, give it a new id or remove its result",
                  count, first->number);
    }
}

/* Afterwards, the tasks that are to run are not finished. */
static struct score count_past(struct batch *batch) {
    struct score score = {batch->tasks.count};

    for (size_t i = 0; i < batch->tasks.count; i++) {
        enum task_past *past = &batch->tasks.items[i].past;
        if (*past == TASK_FAILED && batch->settings.retries_failed) {
            *past = TASK_RETRYABLE;
        }
        score.done += *past == TASK_DONE;
        score.failed += *past == TASK_FAILED;
    }
    score.earlier = score.done + score.failed;
    score.jobs = MIN(batch->settings.jobs, score.total - score.earlier);
    if (score.earlier > 0) {
        board_say(&batch->board, STYLE_DIM, NULL, "skipping what %s has: %zu done, %zu failed%s",
                  batch->settings.out, score.done, score.failed,
                  score.failed > 0 ? ". To run those again: --retry-failed" : "");
        tell_of_edits(batch);
    }
    return score;
}

static int run_tasks(struct batch *batch, struct score score) {
    struct shift_plan plan = {&batch->leeway, &batch->tasks,
                              score.jobs,     batch->settings.out ? &batch->results : NULL,
                              &batch->board,  batch->cancel.fd};
    struct err e;

    board_start(&batch->board, score);
    int r = score.jobs > 0 ? shift_run(&plan, &e) : 0;
    score = board_finish(&batch->board);
    if (r < 0) {
        board_say(&batch->board, STYLE_ERROR, NULL, "%s", e.msg);
    }
    if (batch->settings.out && score.retryable > 0) {
        board_say(&batch->board, STYLE_PLAIN, NULL,
                  "%zu failed through no fault of the task. Once the cause is mended, the same "
                  "command runs those again%s",
                  score.retryable, score.done + score.failed < score.total ? ", and the rest" : "");
    } else if (batch->settings.out && score.done + score.failed < score.total) {
        board_say(&batch->board, STYLE_DIM, NULL, "to go on, run the same command again");
    }
    if (r > 0 || r == -EPIPE) {
        return status_exit_code(STATUS_INTERRUPTED, r > 0 ? r : SIGPIPE);
    }
    return score.done == score.total ? 0 : EXIT_SOME_FAILED;
}

int batch_run(const struct flags *flags, const struct settings *asked) {
    SCOPED(batch)
    struct batch batch = {SETTINGS_INIT,
                          BOARD_INIT(asked->verbose),
                          {signals_watch_endings(), CLOCK_NEVER},
                          .tasks = TASKS_INIT,
                          .results = RESULTS_INIT};
    struct err e;

    enum status status = prepare(&batch, flags, &e);
    if (status != STATUS_DONE) {
        board_say(&batch.board, STYLE_ERROR, NULL, "%s", e.msg);
        return status == STATUS_USAGE_ERROR || status == STATUS_INTERRUPTED
                   ? status_exit_code(status, signals_take(batch.cancel.fd))
                   : EXIT_SOME_FAILED;
    }
    struct score score = count_past(&batch);
    if (batch.settings.dry_run) {
        board_say(&batch.board, STYLE_PLAIN, NULL, "%zu of %zu tasks would run",
                  score.total - score.earlier, score.total);
        return 0;
    }
    return run_tasks(&batch, score);
}
