#include "core/file.h"
#include "core/mem.h"
#include "sandbox/files.h"
#include "session/aside.h"

#define LISTED_MAX 500
#define READ_PATIENCE_MS 30000
#define COMPLETION_PATIENCE_MS 2000

/* Each costs a look into the sandbox, and a pasted log may have any number of words with an @. */
#define GUESSES_MAX 200

#define BLANKS " \t\r\n"
#define OPENERS "([{<\"'`"
#define CLOSERS ")]}>\"'`.,;:!?"

/* From the project's root, as completions are, wherever the shell has gone. */
static char *resolve(const struct session *session, const char *path) {
    struct span rest = span_of(path);

    if (*path == '/' || path_within(path, "~")) {
        return shell_resolve(&session->shell, path);
    }
    while (span_skip(&rest, "./")) {
    }
    return xasprintf("%s/%s", session->project.inside, span_is(rest, ".") ? "" : rest.ptr);
}

static int list_folder(const struct sandbox *sandbox, const char *path, struct buf *out,
                       const struct cancel *cancel, struct err *e) {
    SCOPED(entries) struct entries entries = {0};
    struct search_request search = {.path = path, .entries_max = LISTED_MAX};

    if (sandbox_search(sandbox, OPERATION_LIST, search, &entries, cancel, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        buf_printf(out, "%s%s\n", entry->path, entry->kind == ENTRY_FOLDER ? "/" : "");
    }
    buf_add_text(out, entries.more ? "[and more]\n" : entries.count ? "" : "[empty]\n");
    return 0;
}

static int attach_path(struct session *session, const char *path, const struct cancel *cancel,
                       struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(ATTACHMENT_BYTES_MAX);
    SCOPED(mem) char *folder = NULL;
    struct cancel patient = cancel_within(cancel, READ_PATIENCE_MS);

    int r = sandbox_read_all(session->sandbox, path, &bytes, &patient, e);
    if (r == -EISDIR) {
        folder = xasprintf("the list of the folder %s", path);
        r = list_folder(session->sandbox, path, &bytes, &patient, e);
    }
    if (r == CANCEL_EXPIRED && cancel_check(cancel, e) == 0) {
        return err_set(e, -ETIMEDOUT, "%s could not be read in %d s", path,
                       READ_PATIENCE_MS / 1000);
    }
    if (r == -ENOTDIR || r == -ENAMETOOLONG) {
        return e->code = -ENOENT;
    }
    return r < 0 ? r : aside_attach(session, folder ? folder : path, buf_span(&bytes), e);
}

int aside_mention(struct session *session, const char *path, const struct cancel *cancel,
                  struct err *e) {
    SCOPED(mem) char *inside = resolve(session, path);

    int r = attach_path(session, inside, cancel, e);
    if (r == SANDBOX_LOST) {
        r = aside_revive(session, cancel, e) < 0 ? e->code
                                                 : attach_path(session, inside, cancel, e);
    }
    return r;
}

struct reader {
    struct session *session;
    const struct cancel *cancel;
    struct strv found, missing;
};

static void reader_drop(struct reader *reader) {
    strv_drop(&reader->found);
    strv_drop(&reader->missing);
}

/* Returns 1 if there is such a path. One that cannot be attached is still named in the prompt, and
 * the model has its tools. */
static int guess(struct reader *reader, struct span word, struct err *e) {
    const struct notifier *notifier = &reader->session->notifier;
    SCOPED(mem) char *path = xmemdup(word.ptr, word.len);

    if (strv_has(&reader->found, path)) {
        return 1;
    }
    if (!*path || strv_has(&reader->missing, path) ||
        reader->found.count + reader->missing.count == GUESSES_MAX) {
        return 0;
    }
    int r = aside_mention(reader->session, path, reader->cancel, e);
    if (sandbox_is_fatal(r)) {
        return r;
    }
    strv_add(r == -ENOENT ? &reader->missing : &reader->found, path);
    if (r == 0) {
        notify(notifier, NOTICE_INFO, "attached %s", path);
    } else if (r != -ENOENT) {
        notify(notifier, NOTICE_INFO, "not attached: %s", e->msg);
    }
    return r != -ENOENT;
}

/* As it stands, then without the sentence's punctuation, then without a line's number. */
static int read_word(struct reader *reader, struct span word, struct err *e) {
    int r = guess(reader, word, e);

    while (word.len > 0 && strchr(CLOSERS, word.ptr[word.len - 1])) {
        word.len--;
    }
    r = r == 0 ? guess(reader, word, e) : r;
    return r == 0 ? guess(reader, span_head(word, strcspn(word.ptr, ":#" BLANKS)), e) : r;
}

int aside_mention_all(struct session *session, const char *prompt, const struct cancel *cancel,
                      struct err *e) {
    SCOPED(reader) struct reader reader = {session, cancel};
    int r = 0;

    for (const char *at = prompt; r >= 0 && (at = strchr(at, '@'));) {
        bool starts_word = at == prompt || strchr(BLANKS OPENERS, at[-1]);
        if (!starts_word) {
            at++;
            continue;
        }
        bool is_quoted = *++at == '"';
        at += is_quoted;
        struct span word = {at, strcspn(at, is_quoted ? "\"\n" : BLANKS)};
        r = is_quoted ? guess(&reader, word, e) : read_word(&reader, word, e);
        at += word.len;
    }
    if (r < 0) {
        aside_forget(session);
    }
    return MIN(r, 0);
}

int aside_complete(const struct sandbox *sandbox, const char *typed, size_t most, struct strv *out,
                   const struct cancel *cancel, struct err *e) {
    SCOPED(entries) struct entries entries = {0};
    struct cancel brief = cancel_within(cancel, COMPLETION_PATIENCE_MS);
    struct search_request search = {"", .glob = typed,
                                    .entries_max = (uint32_t)MIN(most, UINT16_MAX)};

    if (sandbox_search(sandbox, OPERATION_COMPLETE, search, &entries, &brief, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < entries.count; i++) {
        strv_add(out, entries.items[i].path);
    }
    return 0;
}
