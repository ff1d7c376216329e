#include "front/tui/outbox.h"

#include "core/mem.h"

#define QUEUE_ROWS_MAX 3

void outbox_drop(struct outbox *outbox) {
    editor_drop(&outbox->editor);
    strv_drop(&outbox->queue);
}

/* All of it must fit in the editor again. */
bool outbox_submit(struct outbox *outbox) {
    struct span text = span_trim(editor_text(outbox->editor));
    size_t bytes = text.len;

    for (size_t i = 0; i < outbox->queue.count; i++) {
        bytes += strlen(outbox->queue.items[i]) + 1;
    }
    if (bytes > EDITOR_TEXT_MAX) {
        return false;
    }
    if (text.len > 0) {
        strv_push(&outbox->queue, xmemdup(text.ptr, text.len));
    }
    free(editor_take(outbox->editor));
    return true;
}

char *outbox_next(struct outbox *outbox) {
    SCOPED(strv) struct strv all = outbox->queue;
    struct strv rest = strv_after(all, 1);

    outbox->queue = (struct strv){0};
    strv_add_all(&outbox->queue, &rest);
    return all.count > 0 ? xstrdup(all.items[0]) : NULL;
}

static void join(struct outbox *outbox, struct span front, const char *joint, struct span back) {
    SCOPED(mem)
    char *text = xasprintf("%.*s%s%.*s", SPAN_ARG(front), front.len && back.len ? joint : "",
                           SPAN_ARG(back));

    editor_set(outbox->editor, span_of(text));
}

void outbox_prepend(struct outbox *outbox, struct span text) {
    if (text.len > 0) {
        join(outbox, text, "\n", editor_text(outbox->editor));
    }
}

void outbox_append(struct outbox *outbox, struct span text) {
    if (text.len > 0) {
        join(outbox, editor_text(outbox->editor), "", text);
    }
}

void outbox_take_back(struct outbox *outbox) {
    SCOPED(buf) struct buf all = BUF_INIT(2 * EDITOR_TEXT_MAX);

    for (size_t i = 0; i < outbox->queue.count; i++) {
        buf_printf(&all, "%s%s", i > 0 ? "\n" : "", outbox->queue.items[i]);
    }
    outbox_prepend(outbox, buf_span(&all));
    strv_drop(&outbox->queue);
}

void outbox_draw_queue(const struct outbox *outbox, struct rows *passing) {
    size_t count = outbox->queue.count, shown = count > QUEUE_ROWS_MAX ? QUEUE_ROWS_MAX - 1 : count;

    for (size_t i = 0; i < shown; i++) {
        const char *text = outbox->queue.items[i];
        size_t len = strcspn(text, "\n");
        SCOPED(mem)
        char *row = xasprintf("  next: %.*s%s", (int)MIN(len, 4 * passing->columns), text,
                              text[len] ? " …" : "");
        rows_add_fitted(passing, INK_DIM, span_of(row));
        rows_end(passing);
    }
    if (shown < count) {
        rows_printf(passing, INK_DIM, "  and %zu more", count - shown);
        rows_end(passing);
    }
}
