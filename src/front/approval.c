#include "front/approval.h"

#include <unistd.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "front/question.h"

#define ATTEMPTS_MAX 5

#define QUESTION "hutch: run it? [y]es, [e]dit, [n]o [REASON], [a]lways; Enter rejects: "

enum choice {
    CHOICE_UNCLEAR,
    CHOICE_YES,
    CHOICE_EDIT,
    CHOICE_NO,
    CHOICE_ALWAYS
};

static const struct {
    const char *word;
    enum choice choice;
} choices[] = {
    {"y", CHOICE_YES}, {"yes", CHOICE_YES}, {"e", CHOICE_EDIT},   {"edit", CHOICE_EDIT},
    {"n", CHOICE_NO},  {"no", CHOICE_NO},   {"a", CHOICE_ALWAYS}, {"always", CHOICE_ALWAYS},
};

static void show(struct console *console, enum style style, struct span text) {
    console_write(console, STDERR_FILENO, style, text);
}

/* Each further line of a value stands behind a bar. Other values are shown as JSON. */
static void show_argument(struct console *console, const char *name, const json_t *value) {
    SCOPED(buf) struct buf json = BUF_INIT(SIZE_MAX / 2); /* it is in memory already */
    SCOPED(json) json_t *key = json_text_of(name);
    struct span rest = {json_string_value(value), json_string_length(value)}, line;

    json_write(&json, key);
    show(console, STYLE_DIM, span_of("  "));
    show(console, STYLE_DIM, (struct span){json.ptr + 1, json.len - 2});
    show(console, STYLE_DIM, span_of(": "));
    if (rest.len == 0) {
        buf_clear(&json);
        json_write(&json, value);
        rest = buf_span(&json);
    }
    while (span_split(&rest, '\n', &line)) {
        show(console, STYLE_PLAIN, line);
        show(console, STYLE_DIM, span_of(rest.len > 0 ? "\n    | " : "\n"));
    }
}

static void show_call(struct console *console, const char *tool, json_t *arguments) {
    const char *name;
    json_t *value;

    console_line(console, STYLE_BOLD, "hutch: the model wants to call %s", tool);
    json_object_foreach(arguments, name, value) {
        show_argument(console, name, value);
    }
}

/* Text is taken as it is typed, unless it is a JSON string: that is how to give it a newline. */
static json_t *read_value(const json_t *old, struct span typed) {
    SCOPED(json) json_t *value = NULL;

    bool is_json = json_parse(typed, &value, &(struct err){0}) == 0;
    return is_json && (!json_is_string(old) || json_is_string(value)) ? json_take(&value)
                                                                      : json_text(typed);
}

static int edit(struct console *console, json_t *arguments, const struct cancel *cancel,
                struct err *e) {
    const char *name;
    json_t *value;

    json_object_foreach(arguments, name, value) {
        SCOPED(buf) struct buf line = BUF_INIT(QUESTION_LINE_MAX);
        SCOPED(mem)
        char *question = xasprintf("new %.*s (Enter keeps it): ", (int)strcspn(name, "\n"), name);
        if (question_read(console, question, &line, cancel, e) < 0) {
            return e->code;
        }
        struct span typed = span_trim(buf_span(&line));
        if (typed.len > 0) {
            json_object_set_new(arguments, name, read_value(value, typed));
        }
    }
    return 0;
}

/* Only a rejection may have more words after it. */
static enum choice parse_choice(struct span line, struct span *reason) {
    *reason = span_trim(line);
    struct span word = span_shift(reason, MIN(reason->len, strcspn(reason->ptr, " ,:")));

    for (size_t i = 0; i < COUNT(choices); i++) {
        if (span_is_nocase(word, choices[i].word) &&
            (reason->len == 0 || choices[i].choice == CHOICE_NO)) {
            *reason = span_after(*reason, 1);
            return choices[i].choice;
        }
    }
    return span_trim(line).len == 0 ? CHOICE_NO : CHOICE_UNCLEAR;
}

static void conclude(enum choice choice, struct span reason, struct approval *out) {
    SCOPED(buf) struct buf text = BUF_INIT(3 * QUESTION_LINE_MAX);

    utf8_repair(&text, reason);
    out->reason = buf_take(&text);
    out->answer = choice == CHOICE_YES      ? APPROVAL_ONCE
                  : choice == CHOICE_ALWAYS ? APPROVAL_ALWAYS
                                            : APPROVAL_REJECTED;
}

static int converse(struct console *console, const char *tool, struct approval *out,
                    const struct cancel *cancel, struct err *e) {
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        SCOPED(buf) struct buf line = BUF_INIT(QUESTION_LINE_MAX);
        struct span reason;
        if (question_read(console, QUESTION, &line, cancel, e) < 0) {
            return e->code;
        }
        enum choice choice = parse_choice(buf_span(&line), &reason);
        if (choice == CHOICE_EDIT) {
            if (edit(console, out->arguments, cancel, e) < 0) {
                return e->code;
            }
            show_call(console, tool, out->arguments);
            attempt = -1;
        } else if (choice != CHOICE_UNCLEAR) {
            conclude(span_ends(buf_span(&line), "\n") ? choice : CHOICE_NO, reason, out);
            break;
        }
    }
    return 0;
}

int approval_ask(struct console *console, const struct tool_call *call, struct approval *out,
                 const struct cancel *cancel, struct err *e) {
    struct termios found;

    if (!question_begin(console, &found, cancel)) {
        return err_set(e, -ENOTTY, "it needs the user's approval, and hutch is in the background");
    }
    out->arguments = json_copy(call->arguments);
    show_call(console, call->name, out->arguments);
    int r = converse(console, call->name, out, cancel, e);
    question_end(console, &found);
    return r;
}
