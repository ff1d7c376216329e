#include "front/tui/asking.h"

#include "core/mem.h"

static const struct dialog_item gate_choices[] = {
    {"Yes, while this command runs", .words = "y yes o once"},
    {"Always, in this sandbox", .words = "a always"},
    {"No", .words = "n no"},
    {"Never, in this sandbox", .words = "v never"},
};

static const enum gate_answer gate_answers[] = {GATE_ONCE, GATE_ALWAYS, GATE_NOT_NOW, GATE_NEVER};

enum {
    CALL_ONCE,
    CALL_ALWAYS,
    CALL_EDIT,
    CALL_REJECT
};

static const struct dialog_item call_choices[] = {
    [CALL_ONCE] = {"Yes", .words = "y yes"},
    [CALL_ALWAYS] = {"Always, for this tool", .words = "a always"},
    [CALL_EDIT] = {"Edit it first", .words = "e edit"},
    [CALL_REJECT] = {"No", "a reason for the model may follow", "n no", .takes_reason = true},
};

int asking_allow(struct desk *shared, const char *target, const struct cancel *cancel,
                 struct err *e) {
    SCOPED(mem) char *title = xasprintf("Allow %s?", target);
    SCOPED(dialog) struct dialog dialog = {DIALOG_CHOICE, title, gate_choices, COUNT(gate_choices)};

    dialog_open(&dialog, span_of(""));
    if (desk_ask(shared, &dialog, cancel, e) < 0) {
        return e->code;
    }
    SCOPED(seat) struct desk *desk = desk_sit(shared);
    story_note(&desk->story, INK_DIM, "%s %s", title, gate_choices[dialog.chosen].label);
    return (int)gate_answers[dialog.chosen];
}

static void show_request(struct desk *shared, const struct tool_call *call) {
    SCOPED(seat) struct desk *desk = desk_sit(shared);

    card_draw_request(call, story_begin_block(&desk->story));
}

/* Text is edited as it is, and any other value as JSON. Returns the dialog's outcome. */
static int edit_argument(struct desk *desk, json_t *arguments, const char *name,
                         const struct cancel *cancel, struct err *e) {
    const json_t *old = json_object_get(arguments, name);
    SCOPED(buf) struct buf before = BUF_INIT(EDITOR_TEXT_MAX);
    SCOPED(mem) char *title = xasprintf("Edit %.*s", (int)MIN(strcspn(name, "\n"), 60), name);
    SCOPED(dialog) struct dialog dialog = {DIALOG_FIELD, title};
    json_t *value = NULL;

    if (!(json_is_string(old) ? buf_add(&before, json_get_span(arguments, name))
                              : json_write(&before, old))) {
        return DIALOG_ANSWERED;
    }
    dialog_open(&dialog, buf_span(&before));
    buf_clear(&before);
    buf_add(&before, dialog_text(&dialog)); /* as the editor has taken it */
    int outcome = desk_ask(desk, &dialog, cancel, e);
    struct span after = dialog_text(&dialog);
    if (outcome == DIALOG_ANSWERED && !span_equal(after, buf_span(&before))) {
        bool is_json = !json_is_string(old) && json_parse(after, &value, &(struct err){0}) == 0;
        json_object_set_new(arguments, name, is_json ? value : json_text(after));
    }
    return outcome;
}

static int edit_arguments(struct desk *desk, json_t *arguments, const struct cancel *cancel,
                          struct err *e) {
    const char *name;
    json_t *value;

    json_object_foreach(arguments, name, value) {
        int outcome = edit_argument(desk, arguments, name, cancel, e);
        if (outcome != DIALOG_ANSWERED) {
            return MIN(outcome, 0);
        }
    }
    return 0;
}

int asking_approve(struct desk *desk, const struct tool_call *call, struct approval *out,
                   const struct cancel *cancel, struct err *e) {
    struct tool_call shown = *call;

    shown.arguments = out->arguments = json_copy(call->arguments);
    for (;;) {
        SCOPED(dialog)
        struct dialog dialog = {DIALOG_CHOICE, "Run it?", call_choices, COUNT(call_choices)};

        show_request(desk, &shown);
        dialog_open(&dialog, span_of(""));
        if (desk_ask(desk, &dialog, cancel, e) < 0) {
            return e->code;
        }
        if (dialog.chosen != CALL_EDIT) {
            struct span reason = dialog_text(&dialog);
            out->reason = xmemdup(reason.ptr, reason.len);
            out->answer = dialog.chosen == CALL_ONCE     ? APPROVAL_ONCE
                          : dialog.chosen == CALL_ALWAYS ? APPROVAL_ALWAYS
                                                         : APPROVAL_REJECTED;
            return 0;
        }
        if (edit_arguments(desk, out->arguments, cancel, e) < 0) {
            return e->code;
        }
    }
}

int asking_pick(struct desk *desk, const char *title, const struct strv *labels,
                const struct strv *details, size_t *chosen, const struct cancel *cancel,
                struct err *e) {
    SCOPED(mem) struct dialog_item *items = xcalloc(labels->count, sizeof *items);
    SCOPED(dialog) struct dialog dialog = {DIALOG_PICKER, title, items, labels->count, *chosen};

    for (size_t i = 0; i < labels->count; i++) {
        items[i] = (struct dialog_item){labels->items[i], details->items[i]};
    }
    dialog_open(&dialog, span_of(""));
    int outcome = desk_ask(desk, &dialog, cancel, e);
    *chosen = dialog.chosen;
    return outcome < 0 ? outcome : outcome == DIALOG_ANSWERED;
}
