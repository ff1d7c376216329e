#include "core/file.h"
#include "core/mem.h"
#include "front/account.h"
#include "front/diff.h"
#include "front/slash_private.h"
#include "session/aside.h"
#include "session/past.h"

struct operands {
    struct strv paths; /* as snapshots spell them */
    bool force;
};

static void operands_drop(struct operands *operands) {
    strv_drop(&operands->paths);
}

static const struct strv *paths_of(const struct operands *operands) {
    return operands->paths.count > 0 ? &operands->paths : NULL;
}

/* A path may be written as a mention is, or as the model names it. */
static char *as_on_host(const struct session *session, const char *word) {
    const char *inside = path_within(word += *word == '@', session->project.inside);

    return inside ? xasprintf(".%s", inside) : xstrdup(word);
}

static int read_operands(const struct slash *command, const struct session *session,
                         const char *text, struct operands *out, struct err *e) {
    SCOPED(strv) struct strv words = {0};
    SCOPED(strv) struct strv given = {0};
    bool is_literal = false;

    if (slash_words(text, &words, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (is_literal || *word != '-') {
            strv_push(&given, as_on_host(session, word));
        } else if (strcmp(word, "--force") == 0 && command != &slash_diff) {
            out->force = true;
        } else if (!(is_literal = strcmp(word, "--") == 0)) {
            return slash_refuse(command, e);
        }
    }
    if (given.count > 0 && command == &slash_undo) {
        return slash_refuse(command, e);
    }
    return changes_resolve_paths(session->project.path, &given, &out->paths, e);
}

static struct changes_request request_of(const struct session *session) {
    return (struct changes_request){session->project.path, session->id, &session->notifier};
}

/* With no ledger it may not be stored either, and so could not be found by its id. */
static int look(const struct session *session, const struct strv *paths, struct changes_view *view,
                struct err *e) {
    struct changes_request request = request_of(session);

    return session->checkpoints.ledger ? changes_show(&request, paths, false, view, e) : 0;
}

static int run_diff(struct session *session, const char *text, struct slash_reply *reply,
                    const struct cancel *cancel, struct err *e) {
    SCOPED(operands) struct operands operands = {0};
    SCOPED(changes_view) struct changes_view view = {0};

    (void)cancel;
    if (read_operands(&slash_diff, session, text, &operands, e) < 0 ||
        look(session, paths_of(&operands), &view, e) < 0 ||
        diff_add_summary(&view, &reply->text, e) < 0) {
        return e->code;
    }
    if (!checkpoints_are_on(&session->checkpoints)) {
        buf_add_text(&reply->text, "Snapshots are off, so what has changed is not known.\n");
    } else if (reply->text.len == 0) {
        buf_printf(&reply->text, "This conversation has no changes%s.\n",
                   paths_of(&operands) ? " there" : "");
    } else if (view.is_waiting) {
        buf_add_text(&reply->text, "To bring what is only in the copy into the project: /apply\n");
    }
    int r = diff_add_patch(&view, &reply->patch, e);
    if (reply->patch.overflowed) {
        buf_printf(&reply->text, "The diff is cut at %zu MiB. For all of it: hutch diff %s\n",
                   reply->patch.max / MIB, session->id);
        return 0;
    }
    return r;
}

const struct slash slash_diff = {"diff", "[PATH...]", "show what this conversation has changed",
                                 run_diff};

/* That there is nothing to do is an answer, and no failure. */
static int tell_move(int r, const struct move *move, const struct move_result *result,
                     struct slash_reply *reply, struct err *e) {
    if (r == MOVE_NOTHING) {
        buf_printf(&reply->text, "There is nothing to %s.\n", deed_kind_name(move->kind));
        return 0;
    }
    if (r < 0) {
        account_add_conflicts(move, result, &reply->text, e);
    }
    return r;
}

static int run_undo(struct session *session, const char *text, struct slash_reply *reply,
                    const struct cancel *cancel, struct err *e) {
    SCOPED(operands) struct operands operands = {0};
    SCOPED(rewind) struct rewind rewind = {0};

    if (read_operands(&slash_undo, session, text, &operands, e) < 0 ||
        (session->project.is_copied && aside_revive(session, cancel, e) < 0)) {
        return e->code;
    }
    int r = past_rewind(session, operands.force, cancel, &rewind, e);
    if (r == 0) {
        account_add_move(&rewind.files, "Took back the last turn", &reply->text);
        reply->prompt = mem_take(&rewind.prompt);
    }
    return tell_move(r, &(struct move){DEED_UNDO, .force = operands.force}, &rewind.files, reply,
                     e);
}

const struct slash slash_undo = {"undo", "[--force]",
                                 "take back the last turn: its files and its messages", run_undo};

static int run_apply(struct session *session, const char *text, struct slash_reply *reply,
                     const struct cancel *cancel, struct err *e) {
    SCOPED(operands) struct operands operands = {0};
    SCOPED(changes_view) struct changes_view view = {0};
    SCOPED(move_result) struct move_result result = {0};
    struct changes_request request = request_of(session);

    (void)cancel;
    if (read_operands(&slash_apply, session, text, &operands, e) < 0 ||
        look(session, NULL, &view, e) < 0) {
        return e->code;
    }
    /* `hutch apply` also brings back what was undone, but the model has forgotten that. */
    if (!view.is_waiting) {
        buf_printf(&reply->text, "There is nothing to apply%s.\n",
                   session->project.is_copied ? "" : ". To work on a copy, pass --mount copy");
        return 0;
    }
    struct move move = {DEED_APPLY, .paths = paths_of(&operands),
                        .configs = session->project.configs, .force = operands.force};
    int r = changes_move(&request, &move, &result, e);
    if (r == 0) {
        account_add_move(&result, "Applied to the project", &reply->text);
    }
    return tell_move(r, &move, &result, reply, e);
}

const struct slash slash_apply = {"apply", "[--force] [PATH...]",
                                  "bring the changes in the copy into the project", run_apply};
