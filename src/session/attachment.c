#include "session/attachment.h"

#include "base/document.h"
#include "base/picture.h"
#include "base/transcode.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "session/exposure.h"
#include "session/redaction.h"

#define FILES_MAX 20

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
    SCOPED(buf) struct buf text = BUF_INIT(3 * ATTACHMENT_BYTES_MAX + 1);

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

/* Takes the message, and says whether it had to be masked. */
static bool keep(struct attachments *attachments, struct message *message,
                 const struct settings *settings) {
    struct matcher *hidden = redaction_new(settings);
    SCOPED(mem) char *plain = message->text;
    SCOPED(mem) char *masked = redaction_of_text(hidden, plain);
    struct buf text = BUF_INIT(3 * strlen(masked));

    matcher_free(hidden);
    utf8_repair(&text, span_of(masked));
    message->text = buf_take(&text);
    attachments->messages = xgrow(attachments->messages, attachments->count, sizeof *message);
    attachments->messages[attachments->count++] = *message;
    *message = (struct message){0};
    return strcmp(plain, masked) != 0;
}

static int check_room(const struct attachments *attachments, const char *name, size_t bytes,
                      struct err *e) {
    if (attachments->count >= FILES_MAX) {
        return err_set(e, -E2BIG, "%s is one too many: a prompt takes at most %d files", name,
                       FILES_MAX);
    }
    if (bytes > ATTACHMENT_BYTES_MAX) {
        return err_set(e, -EFBIG, "%s is larger than %zu MiB", name, ATTACHMENT_BYTES_MAX / MIB);
    }
    if (attachments->bytes + bytes > TOTAL_BYTES_MAX) {
        return err_set(e, -EFBIG, "the files take more than %zu MiB together, with %s",
                       TOTAL_BYTES_MAX / MIB, name);
    }
    return 0;
}

int attachments_add(struct attachments *attachments, const char *name, struct span bytes,
                    const struct settings *settings, const struct notifier *notifier,
                    struct err *e) {
    SCOPED(message) struct message message = {ROLE_USER, .mark = MARK_LASTING};

    if (check_room(attachments, name, bytes.len, e) < 0 ||
        describe(name, bytes, notifier, &message, e) < 0) {
        return e->code;
    }
    attachments->bytes += bytes.len;
    if (keep(attachments, &message, settings)) {
        notify(notifier, NOTICE_INFO, "an attachment holds a key or secret; the model gets stars");
    }
    return 0;
}

void attachments_note(struct attachments *attachments, const char *text,
                      const struct settings *settings) {
    keep(attachments, &(struct message){ROLE_USER, xstrdup(text)}, settings);
}

/* A pipe has no real path. */
static int read_file(const struct project *project, const char *path, const struct cancel *cancel,
                     struct buf *out, struct err *e) {
    SCOPED(mem) char *real = NULL;

    int r = strcmp(path, "-") == 0 ? 0 : exposure_resolve(project, path, &real, e);
    if (r == -ELOOP || (r < 0 && !document_is_descriptor(path))) {
        return r;
    }
    return document_read_bytes(real ? real : path, cancel, out, e);
}

int attachments_read(struct attachments *out, const struct settings *settings,
                     const struct project *project, const struct notifier *notifier,
                     const struct cancel *cancel, struct err *e) {
    const struct strv *paths = &settings->attachments;

    if (paths->count > FILES_MAX) {
        return err_set(e, -E2BIG, "--attach takes at most %d files; leave the rest in the project",
                       FILES_MAX);
    }
    for (size_t i = 0; i < paths->count; i++) {
        SCOPED(buf) struct buf bytes = BUF_INIT(ATTACHMENT_BYTES_MAX);
        const char *path = paths->items[i];

        if (settings->dry_run && document_is_stream(path)) {
            continue;
        }
        if (read_file(project, path, cancel, &bytes, e) < 0 ||
            attachments_add(out, document_name(path), buf_span(&bytes), settings, notifier, e) <
                0) {
            return err_wrap(e, "--attach");
        }
    }
    return 0;
}

int attachments_tell(struct attachments *attachments, struct agent *agent, struct err *e) {
    for (size_t i = 0; i < attachments->count; i++) {
        struct message *message = &attachments->messages[i];
        if (message->text && agent_tell(agent, message, e) < 0) {
            return e->code;
        }
    }
    attachments_drop(attachments);
    return 0;
}
