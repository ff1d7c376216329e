#include "front/batch/results.h"

#include "agent/status.h"
#include "base/cancel.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/utf8.h"

#define LINE_BYTES_MAX (1024 * MIB)
#define OPENING "{\"version\":1,\"id\":"

/* A keeper that a killed batch was just starting has the lock until it runs its program. */
#define LOCK_PATIENCE_MS 250

struct reading {
    struct results *results;
    struct tasks *tasks;
    size_t line_number; /* how many whole lines there are so far, */
    off_t size;         /* and their bytes */
    bool has_result;
};

json_t *result_new(const json_t *id) {
    return json_pack("{s:i, s:o}", "version", RESULT_VERSION, "id", json_deep_copy(id));
}

void results_drop(struct results *results) {
    fd_drop(&results->fd);
}

static int lock(const struct results *results, struct err *e) {
    int64_t deadline_ms = clock_deadline_ms(LOCK_PATIENCE_MS);
    int r;

    while ((r = fd_try_lock(results->fd)) == -EWOULDBLOCK && clock_now_ms() < deadline_ms) {
        cancel_sleep(NULL, 10, e);
    }
    if (r == -EWOULDBLOCK) {
        return err_set(e, r, "another batch is writing to %s. Wait for it, or name another file",
                       results->path);
    }
    return r < 0 ? err_set(e, r, "lock %s: %s", results->path, strerror(-r)) : 0;
}

static int refuse_line(const struct reading *reading, struct err *e) {
    return err_set(e, -EBADMSG,
                   "%s:%zu is not a result of `hutch batch`, so the file is left as it is. Name "
                   "another, or remove that line",
                   reading->results->path, reading->line_number + 1);
}

static struct span content_of(struct span line) {
    span_skip(&line, UTF8_BOM);
    return span_trim(line);
}

static bool is_edited(const struct task *task, const json_t *result) {
    SCOPED(json) json_t *line = NULL;

    if (!json_is_string(json_object_get(result, "digest")) ||
        json_parse(task->line, &line, &(struct err){0}) < 0) {
        return false;
    }
    SCOPED(mem) char *digest = task_digest(line);
    return !span_is(json_get_span(result, "digest"), digest);
}

static int take_result(struct reading *reading, const json_t *result, struct err *e) {
    const json_t *id = json_object_get(result, "id");
    enum status status;

    if (!id || !status_parse(json_get_text(result, "status"), &status)) {
        return refuse_line(reading, e);
    }
    if (json_get_count(result, "version") > RESULT_VERSION) {
        return err_set(e, -EPROTONOSUPPORT, "%s:%zu is from a later hutch. Use that one",
                       reading->results->path, reading->line_number + 1);
    }
    struct task *task = tasks_find(reading->tasks, id);
    if (task) {
        bool is_retryable = json_is_true(json_object_get(result, "retryable"));
        task->past = status == STATUS_DONE ? TASK_DONE
                     : is_retryable        ? TASK_RETRYABLE
                                           : TASK_FAILED;
        task->is_edited = is_edited(task, result);
    }
    reading->has_result = true;
    return 0;
}

static int take_line(struct reading *reading, struct span line, struct err *e) {
    SCOPED(json) json_t *result = NULL;

    if (content_of(line).len > 0 &&
        (json_parse(line, &result, e) < 0 ? refuse_line(reading, e)
                                          : take_result(reading, result, e)) < 0) {
        return e->code;
    }
    reading->line_number++;
    reading->size += (off_t)line.len;
    return 0;
}

/* A power cut can leave zeros where the line was to be. */
static bool may_be_torn(const struct reading *reading, struct span tail) {
    struct span opening = span_of(OPENING);

    return reading->has_result
               ? tail.ptr[0] == '{' || tail.ptr[0] == '\0'
               : span_equal(span_head(tail, opening.len), span_head(opening, tail.len));
}

/* Takes the whole lines, and leaves in `rest` what follows them. */
static int take_lines(struct reading *reading, struct buf *rest, struct err *e) {
    ssize_t got;

    for (size_t seen = 0; (got = fd_read(reading->results->fd, rest, 64 * KIB)) > 0;
         seen = rest->len) {
        for (const char *end; (end = memchr(rest->ptr + seen, '\n', rest->len - seen)); seen = 0) {
            struct span line = {rest->ptr, (size_t)(end + 1 - rest->ptr)};
            if (take_line(reading, line, e) < 0) {
                return e->code;
            }
            buf_consume(rest, line.len);
        }
        if (rest->len > MIB && !may_be_torn(reading, buf_span(rest)) &&
            !span_starts(content_of(buf_span(rest)), "{")) {
            return refuse_line(reading, e);
        }
    }
    return got < 0 ? err_set(e, (int)got, "%s: %s", reading->results->path, strerror((int)-got))
                   : 0;
}

/* A last line that lacks only its newline is whole. */
static int take_tail(struct reading *reading, struct span tail, bool is_dry, struct err *e) {
    struct results *results = reading->results;
    SCOPED(json) json_t *result = NULL;

    if (content_of(tail).len == 0 || json_parse(tail, &result, e) == 0) {
        if (take_line(reading, tail, e) < 0) {
            return e->code;
        }
        return is_dry ? 0 : results_add(results, span_of("\n"), e);
    }
    if (!may_be_torn(reading, tail)) {
        return refuse_line(reading, e);
    }
    results->was_mended = !is_dry;
    return is_dry || ftruncate(results->fd, reading->size) == 0
               ? 0
               : err_sys(e, "mend %s", results->path);
}

/* Or a power cut could take a new file's name, and all its lines with it. */
static void sync_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    SCOPED(mem) char *folder = slash ? xmemdup(path, (size_t)(slash + 1 - path)) : xstrdup(".");
    SCOPED(fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0) {
        fsync(fd); /* not every file system can */
    }
}

int results_open(struct results *results, const char *path, bool is_dry, struct tasks *tasks,
                 struct err *e) {
    SCOPED(buf) struct buf rest = BUF_INIT(LINE_BYTES_MAX);
    struct reading reading = {results, tasks};

    int fd = file_open_regular(AT_FDCWD, path, is_dry ? O_RDONLY : O_RDWR | O_CREAT | O_APPEND, e);
    if (fd < 0) {
        return is_dry && fd == -ENOENT
                   ? 0
                   : err_set(e, fd, "%s. Name a file, or leave --out out for stdout", e->msg);
    }
    *results = (struct results){path, fd};
    if ((!is_dry && lock(results, e) < 0) || take_lines(&reading, &rest, e) < 0 ||
        (rest.len > 0 && take_tail(&reading, buf_span(&rest), is_dry, e) < 0)) {
        return e->code;
    }
    if (!is_dry && reading.size == 0) {
        sync_folder(path);
    }
    return 0;
}

static int refuse_write(const struct results *results, int code, struct err *e) {
    return err_set(e, code, "cannot write to %s: %s", results->path, strerror(-code));
}

int results_add(struct results *results, struct span line, struct err *e) {
    off_t before = lseek(results->fd, 0, SEEK_END);
    int r = before < 0 ? -errno : fd_write_all(results->fd, line);

    if (r < 0 && before >= 0 && ftruncate(results->fd, before) < 0) {
        r = -errno; /* the next run takes it off */
    }
    return r < 0 ? refuse_write(results, r, e) : 0;
}

int results_sync(const struct results *results, struct err *e) {
    return fdatasync(results->fd) < 0 && errno != EINVAL ? refuse_write(results, -errno, e) : 0;
}
