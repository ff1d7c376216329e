/*
 * The commands about the model and what it has to work with: /model, /compact and /skills.
 */
#include "core/utf8.h"
#include "front/slash_private.h"
#include "session/steering.h"

#define DESCRIPTION_BYTES_MAX 300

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

const struct slash slash_model = {"model", "[NAME]", "list the models, or go on with another",
                                  run_model};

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

const struct slash slash_compact = {"compact", NULL, "summarise the conversation, to make room",
                                    run_compact};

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

const struct slash slash_skills = {"skills", NULL, "list the skills that the model can load",
                                   run_skills};
