#include "session/attachment.h"

#include "base/document.h"
#include "base/picture.h"
#include "base/transcode.h"
#include "core/mem.h"
#include "session/excerpt.h"
#include "session/redaction.h"

#define FILES_MAX 20
#define FILE_BYTES_MAX (4 * MIB)

/* With images in base64, this stays below what servers take in one request. */
#define TOTAL_BYTES_MAX (16 * MIB)

void attachments_drop(struct attachments *attachments) {
    for (size_t i = 0; i < attachments->count; i++) {
        message_drop(&attachments->messages[i]);
    }
    free(attachments->messages);
    *attachments = (struct attachments){0};
}

static int describe(const char *name, struct span bytes, const struct notifier *notifier,
                    struct message *out, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(3 * FILE_BYTES_MAX + 1);

    if (picture_media_type(bytes)) {
        out->text = xasprintf("The user attached the image %s.", name);
        out->images = json_array();
        return picture_add(out->images, bytes, NULL, e) < 0 ? err_wrap(e, "%s", name) : 0;
    }
    enum transcoded found = span_starts(bytes, "%PDF-") ? TRANSCODED_NOT : transcode(bytes, &text);
    if (found == TRANSCODED_NOT) {
        return err_set(e, -EILSEQ,
                       "%s is neither text nor a PNG, JPEG, GIF or WebP image. Leave it in the "
                       "project, where the model can open it with a program",
                       name);
    }
    if (found != TRANSCODED_UNICODE) {
        notify(notifier, NOTICE_INFO, "%s %s", name,
               found == TRANSCODED_DAMAGED ? "has bytes that are not UTF-8, and they are replaced"
                                           : "is not UTF-8, so it is read as Windows-1252");
    }
    tool_end_line(&text);
    out->text = xasprintf("The user attached %s:\n<file>\n%s</file>", name, buf_text(&text));
    return 0;
}

/* The model could pass on to the sandbox whatever it reads. */
static void mask_secrets(struct attachments *attachments, const struct settings *settings,
                         const struct notifier *notifier) {
    struct matcher *hidden = attachments->count > 0 ? redaction_new(settings) : NULL;
    bool has_masked = false;

    for (size_t i = 0; hidden && i < attachments->count; i++) {
        SCOPED(mem) char *plain = attachments->messages[i].text;
        attachments->messages[i].text = redaction_of_text(hidden, plain);
        has_masked |= strcmp(plain, attachments->messages[i].text) != 0;
    }
    if (has_masked) {
        notify(notifier, NOTICE_INFO, "an attachment holds a key or secret; the model gets stars");
    }
    matcher_free(hidden);
}

/* A pipe has no real path. */
static int read_file(const struct project *project, const char *path, const struct cancel *cancel,
                     struct buf *out, struct err *e) {
    SCOPED(mem) char *real = NULL;

    int r = strcmp(path, "-") == 0 ? 0 : excerpt_resolve(project, path, &real, e);
    if (r == -ELOOP || (r < 0 && !document_is_stream(path))) {
        return r;
    }
    return document_read_bytes(real ? real : path, cancel, out, e);
}

int attachments_read(struct attachments *out, const struct settings *settings,
                     const struct project *project, const struct notifier *notifier,
                     const struct cancel *cancel, struct err *e) {
    const struct strv *paths = &settings->attachments;
    size_t total = 0;

    if (paths->count > FILES_MAX) {
        return err_set(e, -E2BIG, "--attach takes at most %d files; leave the rest in the project",
                       FILES_MAX);
    }
    out->messages = xcalloc(paths->count + 1, sizeof *out->messages);
    for (size_t i = 0; i < paths->count; i++) {
        SCOPED(buf) struct buf bytes = BUF_INIT(FILE_BYTES_MAX);
        const char *path = paths->items[i];

        if (settings->dry_run && document_is_stream(path)) {
            continue;
        }
        struct message *message = &out->messages[out->count++];
        *message = (struct message){ROLE_USER, .mark = MARK_LASTING};
        if (read_file(project, path, cancel, &bytes, e) < 0 ||
            describe(document_name(path), buf_span(&bytes), notifier, message, e) < 0) {
            return err_wrap(e, "--attach");
        }
        if ((total += bytes.len) > TOTAL_BYTES_MAX) {
            return err_set(e, -EFBIG, "--attach: the files take more than %zu MiB together",
                           TOTAL_BYTES_MAX / MIB);
        }
    }
    mask_secrets(out, settings, notifier);
    return 0;
}

int attachments_tell(struct attachments *attachments, struct agent *agent, struct err *e) {
    int r = 0;

    for (size_t i = 0; i < attachments->count && r == 0; i++) {
        struct message *message = &attachments->messages[i];
        r = message->text ? agent_tell(agent, message, e) : 0;
    }
    return r;
}
