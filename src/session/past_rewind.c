#include "core/mem.h"
#include "session/past.h"
#include "store/chronicle.h"

struct turn {
    char *prompt;
    struct turn_place place;
    uint64_t first; /* its first entry if it is stored, and otherwise its place in the history */
    char *survey;   /* the latest that would go with it, or NULL */
};

static void turn_drop(struct turn *turn) {
    free(turn->prompt);
    free(turn->survey);
}

void rewind_drop(struct rewind *rewind) {
    free(rewind->prompt);
    move_result_drop(&rewind->files);
}

static int refuse_for_none(struct err *e) {
    return err_set(e, MOVE_NOTHING, "there is no turn to take back");
}

static bool is_marked(const json_t *entry, const char *mark) {
    return span_is(json_get_span(json_object_get(entry, "message"), "mark"), mark);
}

static const char *text_of(const json_t *entry) {
    return json_get_text(json_object_get(entry, "message"), "text");
}

static bool is_stored_attachment(const json_t *entry) {
    return is_marked(entry, "lasting") &&
           span_is(json_get_span(json_object_get(entry, "message"), "role"), role_name(ROLE_USER));
}

/* What was attached to a prompt goes with it. */
static int find_stored(struct session *session, struct turn *turn, struct err *e) {
    SCOPED(json) json_t *entries = NULL;
    const json_t *task = NULL, *survey = NULL;
    struct turn_place here = {0};
    uint64_t attached_from = 0;

    if (archive_read(session, &entries, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        uint64_t first = attached_from ? attached_from : json_get_count(entry, "number");

        if (chronicle_stands(entry) && is_marked(entry, "task")) {
            task = entry;
            survey = NULL;
            *turn = (struct turn){.place = here, .first = first};
        } else if (chronicle_stands(entry) && is_marked(entry, "survey")) {
            survey = entry;
        }
        attached_from = is_stored_attachment(entry) ? first : 0;
        here.last += json_object_get(entry, "message") != NULL;
        here.first = is_marked(entry, "task") ? here.last : here.first;
    }
    if (!task) {
        return refuse_for_none(e);
    }
    turn->prompt = xstrdup(text_of(task));
    turn->survey = survey ? xstrdup(text_of(survey)) : NULL;
    return 0;
}

/* A summary that comes after the prompt tells of its work, and what that replaced is gone. */
static int find_unstored(const struct session *session, struct turn *turn, struct err *e) {
    const struct archive *archive = &session->archive;
    const struct history *history = &session->agent.history;
    size_t at = history->count - 1;

    if (archive->turn_count == 0) {
        return refuse_for_none(e);
    }
    while (at > 0 && history->messages[at].mark != MARK_TASK &&
           history->messages[at].mark != MARK_SUMMARY) {
        at--;
    }
    if (history->messages[at].mark != MARK_TASK) {
        return err_set(e, -ENOTSUP,
                       "that turn has been compacted, and the conversation is not stored. To take "
                       "back the files alone: hutch undo");
    }
    turn->prompt = xstrdup(history->messages[at].text);
    turn->place = archive->turns[archive->turn_count - 1];
    while (history->messages[at - 1].mark == MARK_LASTING &&
           history->messages[at - 1].role == ROLE_USER) {
        at--;
    }
    turn->first = at;
    return 0;
}

static void forget_unstored(struct session *session, const struct turn *turn) {
    const struct history *history = &session->agent.history;
    SCOPED(history) struct history shorter = {0};

    for (size_t i = 0; i < turn->first; i++) {
        struct message copy = message_copy(&history->messages[i]);
        history_add(&shorter, &copy);
    }
    agent_take_history(&session->agent, &shorter);
    session->archive.turn_count--;
}

int past_rewind(struct session *session, bool force, const struct cancel *cancel,
                struct rewind *out, struct err *e) {
    SCOPED(turn) struct turn turn = {0};
    bool is_stored = session->archive.is_kept;

    if ((is_stored ? find_stored(session, &turn, e) : find_unstored(session, &turn, e)) < 0 ||
        checkpoints_take_back(&session->checkpoints, turn.place, session->archive.messages, force,
                              cancel, &out->files, e) < 0) {
        return e->code;
    }
    if (!is_stored) {
        forget_unstored(session, &turn);
    } else if (archive_rewind(session, turn.first, e) < 0) {
        return err_wrap(e, "the files are taken back, but not the messages");
    }
    if (turn.survey && session->survey.len == 0) {
        buf_add_text(&session->survey, turn.survey);
    }
    out->prompt = mem_take(&turn.prompt);
    return 0;
}
