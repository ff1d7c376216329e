#include "front/tui/recall.h"

#include <inttypes.h>
#include <sys/file.h>

#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "session/redaction.h"

#define VERSION 1
#define SUFFIX ".jsonl"
#define LINE_BYTES_MAX (64 * KIB)
#define FILE_BYTES_MAX MIB /* there, the older half goes */
#define READ_BYTES_MAX (8 * MIB)
#define PROMPTS_MAX 1000

/* The holder may be suspended, and the user is waiting. */
#define LOCK_TRIES 100
#define LOCK_PAUSE_US 5000

static char *folder_path(void) {
    SCOPED(mem) char *data = paths_data();
    return xasprintf("%s/history", data);
}

/* Writers lock the folder, since a file is replaced when it is cut. Returns the fd. */
static int lock_folder(const char *folder, struct err *e) {
    SCOPED(fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (int tries = 0; fd >= 0 && tries < LOCK_TRIES; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
            return fd_take(&fd);
        }
        usleep(LOCK_PAUSE_US);
    }
    return err_sys(e, "lock %s", folder);
}

static json_t *parse_line(struct span line) {
    json_t *value = NULL;

    return json_parse(line, &value, &(struct err){0}) == 0 ? value : NULL;
}

/* Moves the first line to `header`. False unless it is of our version. */
static bool take_header(struct span *content, struct span *header) {
    SCOPED(json) json_t *value = span_split(content, '\n', header) ? parse_line(*header) : NULL;

    return json_get_count(value, "version") == VERSION;
}

static void remember(struct strv *prompts, const char *prompt) {
    if (prompts->count == 0 || strcmp(prompts->items[prompts->count - 1], prompt) != 0) {
        strv_add(prompts, prompt);
    }
}

/* The last whole lines, within both limits. */
static struct span last_lines(struct span lines, size_t count_max, size_t bytes_max) {
    size_t start = lines.len;

    for (size_t count = 0; start > 0 && count < count_max; count++) {
        const char *newline = memrchr(lines.ptr, '\n', start - 1);
        size_t earlier = newline ? (size_t)(newline + 1 - lines.ptr) : 0;
        if (lines.len - earlier > bytes_max) {
            break;
        }
        start = earlier;
    }
    return span_after(lines, start);
}

static void load(const char *path, struct strv *prompts) {
    SCOPED(buf) struct buf content = BUF_INIT(READ_BYTES_MAX);

    if (file_read(AT_FDCWD, path, &content, &(struct err){0}) < 0) {
        return;
    }
    struct span lines = buf_span(&content), line;
    if (!take_header(&lines, &line)) {
        return;
    }
    for (lines = last_lines(lines, PROMPTS_MAX, SIZE_MAX); span_split(&lines, '\n', &line);) {
        SCOPED(json) json_t *entry = parse_line(line);
        if (*json_get_text(entry, "text")) {
            remember(prompts, json_get_text(entry, "text"));
        }
    }
}

struct recall recall_open(const struct settings *settings, const char *project) {
    SCOPED(mem) char *folder = folder_path();
    SCOPED(mem)
    char *path = xasprintf("%s/%016" PRIx64 SUFFIX, folder, span_fnv1a(span_of(project)));
    struct recall recall = {0};

    load(path, &recall.prompts);
    if (!settings->no_store && strcmp(settings->store, "on") == 0) {
        recall.path = mem_take(&path);
        recall.project = xstrdup(project);
        recall.hidden = redaction_new(settings);
    }
    return recall;
}

void recall_drop(struct recall *recall) {
    strv_drop(&recall->prompts);
    free(recall->path);
    free(recall->project);
    matcher_free(recall->hidden);
    *recall = (struct recall){0};
}

static bool add_line(struct buf *out, json_t *taken) {
    SCOPED(json) json_t *value = taken;

    return json_write(out, value) && buf_add_char(out, '\n');
}

/* Only whole files and whole lines are written, and a line that a kill has cut short is ended
 * first. */
static int append(const struct recall *recall, struct span line, struct err *e) {
    SCOPED(buf) struct buf content = BUF_INIT(READ_BYTES_MAX);
    SCOPED(buf) struct buf out = BUF_INIT(READ_BYTES_MAX);

    int r = file_read(AT_FDCWD, recall->path, &content, e);
    if (r < 0 && r != -ENOENT) {
        return r;
    }
    struct span lines = buf_span(&content), header;
    if (content.len > 0 && !take_header(&lines, &header)) {
        return 0;
    }
    bool is_rewritten = content.len == 0 || content.len + line.len >= FILE_BYTES_MAX;
    if (is_rewritten) {
        add_line(&out, json_pack("{si so}", "version", VERSION, "project",
                                 json_text_of(recall->project)));
        buf_add(&out, last_lines(lines, SIZE_MAX, FILE_BYTES_MAX / 2));
    }
    if (!span_ends(buf_span(is_rewritten ? &out : &content), "\n")) {
        buf_add_char(&out, '\n');
    }
    buf_add(&out, line);
    return is_rewritten ? file_replace(recall->path, buf_span(&out), e)
                        : file_write(AT_FDCWD, recall->path, O_APPEND, buf_span(&out), e);
}

void recall_add(struct recall *recall, const char *prompt) {
    SCOPED(buf) struct buf line = BUF_INIT(LINE_BYTES_MAX);
    struct err e;

    if (span_trim(span_of(prompt)).len == 0) {
        return;
    }
    remember(&recall->prompts, prompt);
    if (!recall->path || strlen(prompt) > LINE_BYTES_MAX) {
        return;
    }
    SCOPED(mem) char *text = recall->hidden ? redaction_of_text(recall->hidden, prompt) : NULL;
    SCOPED(mem) char *folder = folder_path();
    if (!add_line(&line, json_pack("{so so}", "conversation", json_text_of(recall->conversation),
                                   "text", json_text_of(text ? text : prompt))) ||
        file_make_parents(recall->path, 0700, &e) < 0) {
        return;
    }
    SCOPED(fd) int lock = lock_folder(folder, &e);
    if (lock >= 0) {
        append(recall, buf_span(&line), &e);
    }
}

/* A line that was cut short goes too: there is no telling whose it was. */
static int forget_in(const char *path, const char *conversation, struct err *e) {
    SCOPED(buf) struct buf content = BUF_INIT(READ_BYTES_MAX);
    SCOPED(buf) struct buf kept = BUF_INIT(READ_BYTES_MAX + 1);

    if (file_read(AT_FDCWD, path, &content, e) < 0) {
        return e->code;
    }
    struct span lines = buf_span(&content), line;
    if (!memmem(lines.ptr, lines.len, conversation, strlen(conversation)) ||
        !take_header(&lines, &line)) {
        return 0;
    }
    buf_printf(&kept, "%.*s\n", SPAN_ARG(line));
    while (span_split(&lines, '\n', &line)) {
        SCOPED(json) json_t *entry = parse_line(line);
        if (entry && strcmp(json_get_text(entry, "conversation"), conversation) != 0) {
            buf_printf(&kept, "%.*s\n", SPAN_ARG(line));
        }
    }
    return file_replace(path, buf_span(&kept), e);
}

int recall_forget(const char *conversation, struct err *e) {
    SCOPED(mem) char *folder = folder_path();
    SCOPED(dir) DIR *dir = opendir(folder);

    if (!dir) {
        return errno == ENOENT ? 0 : err_sys(e, "open %s", folder);
    }
    SCOPED(fd) int lock = lock_folder(folder, e);
    int r = MIN(lock, 0);
    for (struct dirent *entry; lock >= 0 && (entry = dir_next(dir));) {
        SCOPED(mem) char *path = xasprintf("%s/%s", folder, entry->d_name);
        if (span_ends(span_of(path), SUFFIX ".new")) {
            unlink(path); /* left by a writer that was killed */
        } else if (span_ends(span_of(path), SUFFIX) && forget_in(path, conversation, e) < 0) {
            r = e->code;
        }
    }
    return r;
}
