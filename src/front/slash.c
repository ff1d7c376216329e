#include <ctype.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "front/slash_private.h"
#include "session/steering.h"

#define OPERANDS_MAX (64 * KIB)
#define DESCRIPTION_BYTES_MAX 300

static const struct slash slash_model, slash_compact, slash_skills;

const struct slash *const slash_commands[] = {
    &slash_model,   &slash_diff, &slash_undo,   &slash_apply,
    &slash_compact, &slash_net,  &slash_skills, NULL};

void slash_reply_drop(struct slash_reply *reply) {
    buf_drop(&reply->text);
    buf_drop(&reply->patch);
    free(mem_take(&reply->prompt));
}

bool slash_split(const char *prompt, struct span *name, struct span *operands) {
    struct span rest = span_trim(span_of(prompt));
    size_t len = 0;

    if (!span_skip(&rest, "/") || !isalpha((unsigned char)*rest.ptr)) {
        return false;
    }
    while (isalnum((unsigned char)rest.ptr[len]) || rest.ptr[len] == '-' || rest.ptr[len] == '_') {
        len++;
    }
    if (len < rest.len && !isspace((unsigned char)rest.ptr[len])) {
        return false;
    }
    *name = span_shift(&rest, len);
    *operands = span_trim(rest);
    return true;
}

const struct slash *slash_find(struct span name) {
    const struct slash *const *command = slash_commands;

    while (*command && !span_is_nocase(name, (*command)->name)) {
        command++;
    }
    return *command;
}

/* Returns where the word ends, or NULL if that is in a quote. */
static const char *read_word(const char *c, struct buf *word) {
    char quote = '\0';

    for (; *c && (quote || !isspace((unsigned char)*c)); c++) {
        if (*c == quote) {
            quote = '\0';
        } else if (!quote && (*c == '"' || *c == '\'')) {
            quote = *c;
        } else {
            c += *c == '\\' && quote != '\'' && c[1];
            buf_add_char(word, *c);
        }
    }
    return quote ? NULL : c;
}

int slash_words(const char *operands, struct strv *out, struct err *e) {
    if (strlen(operands) > OPERANDS_MAX) {
        return err_set(e, -E2BIG, "a command takes at most %zu KiB", OPERANDS_MAX / KIB);
    }
    for (const char *c = operands; *(c += strspn(c, " \t\n\v\f\r"));) {
        SCOPED(buf) struct buf word = BUF_INIT(OPERANDS_MAX);
        if (!(c = read_word(c, &word))) {
            return err_set(e, -EINVAL, "a quote is not closed; write \\ before one in a name");
        }
        strv_push(out, buf_take(&word));
    }
    return 0;
}

int slash_refuse(const struct slash *command, struct err *e) {
    return command->operands
               ? err_set(e, -EINVAL, "write: /%s %s", command->name, command->operands)
               : err_set(e, -EINVAL, "/%s takes nothing after it", command->name);
}

static int list_models(struct session *session, struct buf *out, const struct cancel *cancel,
                       struct err *e) {
    SCOPED(menu) struct menu menu = {0};
    const char *current = session->agent.model->name;

    buf_printf(out, "The model is %s.\n", current);
    if (steering_list_models(session, &menu, cancel, e) < 0) {
        return err_wrap(e, "the server's models cannot be listed");
    }
    for (size_t i = 0; i < menu.count; i++) {
        const char *name = menu.offers[i].name;
        buf_printf(out, "%c %s\n", strcmp(name, current) == 0 ? '*' : ' ', name);
    }
    buf_add_text(out, "To go on with another: /model NAME\n");
    return 0;
}

static int run_model(struct session *session, const char *operands, struct slash_reply *reply,
                     const struct cancel *cancel, struct err *e) {
    SCOPED(strv) struct strv words = {0};

    if (slash_words(operands, &words, e) < 0) {
        return e->code;
    }
    if (words.count == 0) {
        return list_models(session, &reply->text, cancel, e);
    }
    if (words.count > 1 || !**words.items) {
        return slash_refuse(&slash_model, e);
    }
    if (steering_switch_model(session, *words.items, cancel, e) < 0) {
        return e->code;
    }
    buf_printf(&reply->text, "The model is now %s.\n", session->agent.model->name);
    return 0;
}

static const struct slash slash_model = {"model", "[NAME]",
                                         "list the models, or go on with another", run_model};

/* The sink hears how it went. */
static int run_compact(struct session *session, const char *operands, struct slash_reply *reply,
                       const struct cancel *cancel, struct err *e) {
    SCOPED(outcome) struct outcome outcome = {0};
    unsigned epoch = session->agent.epoch;

    if (*operands) {
        return slash_refuse(&slash_compact, e);
    }
    if (session->agent.history.count > 1) {
        steering_compact(session, cancel, &outcome);
    }
    if (outcome.status != STATUS_DONE) {
        *e = outcome.error;
        return e->code;
    }
    if (session->agent.epoch == epoch) {
        buf_add_text(&reply->text, "There is nothing to compact yet.\n");
    }
    return 0;
}

static const struct slash slash_compact = {"compact", NULL,
                                           "summarise the conversation, to make room", run_compact};

static int run_skills(struct session *session, const char *operands, struct slash_reply *reply,
                      const struct cancel *cancel, struct err *e) {
    const struct skills *skills = &session->kit.skills;

    (void)cancel;
    if (*operands) {
        return slash_refuse(&slash_skills, e);
    }
    for (size_t i = 0; i < skills->count; i++) {
        const struct skill *skill = &skills->items[i];
        struct span about = utf8_head(span_of(skill->description), DESCRIPTION_BYTES_MAX);
        buf_printf(&reply->text, "%s (%s)\n  %.*s%s\n", skill->name, skill->source, SPAN_ARG(about),
                   about.ptr[about.len] ? "..." : "");
    }
    if (skills->count == 0) {
        buf_add_text(&reply->text, "There are no skills. To add one, write "
                                   ".agents/skills/NAME/" SKILL_FILE " or pass --skills DIR.\n");
    }
    return 0;
}

static const struct slash slash_skills = {"skills", NULL, "list the skills that the model can load",
                                          run_skills};
