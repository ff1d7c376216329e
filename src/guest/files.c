/*
 * Writing and editing files.
 *
 * New content is staged in a nameless file first, so a write that is cancelled or runs out of room
 * changes nothing and leaves nothing. An existing file is then overwritten in place, which keeps
 * its owner, mode, attributes and links.
 */
#include <libgen.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "fs/edit.h"
#include "guest/operations.h"

#define EDIT_FILE_MAX (64 * MIB)
#define TURN_PATIENCE_MS 3000

static int stage_open(const char *path, struct err *e) {
    SCOPED(mem) char *copy = xstrdup(path);

    int fd = open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (fd < 0) {
        fd = memfd_create("staged", MFD_CLOEXEC);
    }
    return fd < 0 ? err_sys(e, "%s", path) : fd;
}

static int stage_add(int staged, struct span bytes, const char *path, struct err *e) {
    return fd_write_all(staged, bytes) < 0 ? err_sys(e, "%s", path) : 0;
}

static int set_mode(int fd, const struct write_request *file, struct err *e) {
    return file->has_mode && fchmod(fd, file->mode) < 0 ? err_sys(e, "%s", file->path) : 0;
}

static int overwrite(int staged, const struct write_request *file, struct err *e) {
    const char *path = file->path;
    SCOPED(fd) int fd = file_open_regular(AT_FDCWD, path, O_WRONLY | O_CREAT, e);
    off_t size = lseek(staged, 0, SEEK_END);

    if (fd < 0) {
        return fd;
    }
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && (errno == ENOSPC || errno == EDQUOT)) {
        return err_sys(e, "%s", path);
    }
    if (set_mode(fd, file, e) < 0) {
        return e->code;
    }
    for (off_t done = 0; done < size;) {
        if (sendfile(fd, staged, &done, (size_t)(size - done)) <= 0) {
            return err_sys(e, "%s", path);
        }
    }
    return ftruncate(fd, size) < 0 ? err_sys(e, "%s", path) : 0;
}

/* Agents change one file in several calls at once, and each must start where the last one ended.
 * A program may hold the lock for reasons of its own, so the wait has an end. */
static int take_turn(const char *path) {
    int fd = file_open_regular(AT_FDCWD, path, O_RDONLY, &(struct err){0});
    int64_t deadline_ms = clock_deadline_ms(TURN_PATIENCE_MS);

    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
           clock_now_ms() < deadline_ms) {
        usleep(500);
    }
    return fd;
}

static int stage_commit(int staged, const struct write_request *file, struct err *e) {
    SCOPED(mem) char *name = xasprintf("/proc/self/fd/%d", staged);

    if (set_mode(staged, file, e) < 0) {
        return e->code;
    }
    bool is_new = linkat(AT_FDCWD, name, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) == 0;
    SCOPED(fd)
    int turn __attribute__((unused)) = is_new || !file->takes_turns ? -1 : take_turn(file->path);
    return is_new ? 0 : overwrite(staged, file, e);
}

int serve_write(struct call *call, struct codec *request, struct err *e) {
    struct write_request file;

    if (!write_request_code(request, &file)) {
        return malformed_request(e);
    }
    if (span_ends(span_of(file.path), "/")) {
        return err_set(e, -EISDIR, "%s: %s", file.path, strerror(EISDIR));
    }
    if (file_make_parents(file.path, 0777, e) < 0) {
        return e->code;
    }
    SCOPED(fd) int staged = stage_open(file.path, e);
    if (staged < 0) {
        return staged;
    }
    while (call->input.len > 0 || !call->input_ended) {
        if ((call->input.len == 0 && call_receive(call, e) < 0) ||
            stage_add(staged, buf_span(&call->input), file.path, e) < 0) {
            return e->code;
        }
        call_consume(call, call->input.len);
    }
    return stage_commit(staged, &file, e);
}

int serve_edit(struct call *call, struct codec *request, struct err *e) {
    SCOPED(buf) struct buf before = BUF_INIT(EDIT_FILE_MAX);
    SCOPED(buf) struct buf after = BUF_INIT(EDIT_FILE_MAX);
    struct edit_request asked;
    struct edit_result result;

    if (!edit_request_code(request, &asked)) {
        return malformed_request(e);
    }
    struct edit edit = {asked.old_text, asked.new_text, asked.replace_all, asked.manner};
    SCOPED(fd)
    int turn __attribute__((unused)) = edit.manner == EDIT_FOR_MODEL ? -1 : take_turn(asked.path);
    if (file_read(AT_FDCWD, asked.path, &before, e) < 0 ||
        edit_apply(buf_span(&before), &edit, &after, &result, e) < 0) {
        return e->code;
    }
    SCOPED(fd) int staged = stage_open(asked.path, e);
    if (staged < 0 || stage_add(staged, buf_span(&after), asked.path, e) < 0 ||
        overwrite(staged, &(struct write_request){asked.path}, e) < 0) {
        return e->code;
    }
    edit_reply_code(ENCODE_TO(&call->reply), &(struct edit_reply){result.count, result.first_line});
    return 0;
}
