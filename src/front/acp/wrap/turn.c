/*
 * A wrapped agent's turns. Nothing says when it writes or connects, so the whole of a turn counts
 * as one command: one step to undo, one vigil for the gate and for git's files.
 */
#include "core/mem.h"
#include "front/acp/link.h"
#include "front/acp/wrap/private.h"
#include "front/passthrough.h"

#define NOTES_MAX 10
#define NOTE_BYTES_MAX (4 * KIB)

/* As a tool call, whose id and title the agent cannot take. */
static void show_notes(struct wrap *wrap) {
    struct link link = {wrap->inbox.endpoint, wrap->turn.session};

    for (size_t i = 0; i < wrap->turn.notes.count; i++) {
        link_update(&link, "tool_call",
                    json_pack("{s:o, s:o, s:s, s:s}", "toolCallId", link_new_id(), "title",
                              json_text_of(wrap->turn.notes.items[i]), "kind", "other", "status",
                              "completed"));
    }
    strv_drop(&wrap->turn.notes);
}

static void take_notice(void *context, const struct notice *notice) {
    struct wrap *wrap = context;

    console_notice_if_read(&wrap->console, notice);
    if (notice->kind != NOTICE_INFO || !(wrap->agent || wrap->turn.session)) {
        return;
    }
    if (wrap->turn.notes.count < NOTES_MAX) {
        strv_push(&wrap->turn.notes, xasprintf("hutch: %s", notice->text));
    }
    if (wrap->turn.session) {
        show_notes(wrap);
    }
}

struct notifier wrap_turn_notifier(struct wrap *wrap) {
    return (struct notifier){take_notice, wrap};
}

static void tell(void *context, const struct gate_record *record) {
    struct wrap *wrap = context;
    SCOPED(buf) struct buf lines = BUF_INIT(NOTE_BYTES_MAX);

    refusals_describe(&wrap->refusals, record, &lines);
    for (struct span rest = buf_span(&lines), line; span_split(&rest, '\n', &line);) {
        notify(&wrap->bare.notifier, NOTICE_INFO, "%.*s", SPAN_ARG(line));
    }
}

/* The user has been asked already, so that the relay did not have to wait. */
static int ask(void *context, const char *target, const struct cancel *cancel, struct err *e) {
    (void)target, (void)cancel, (void)e;
    return ((struct wrap *)context)->turn.answer;
}

struct observer wrap_turn_observer(struct wrap *wrap) {
    return (struct observer){tell, ask, wrap};
}

static void put_next_question(struct wrap *wrap) {
    struct turn *turn = &wrap->turn;
    const struct hearing *hearing = &turn->vigil.hearing;
    struct err e;

    if (!turn->question.is_out && hearing_has_question(hearing) &&
        wrap_errand_ask_network(&turn->question, wrap->inbox.endpoint, turn->session,
                                hearing->questions.items[hearing->answered], &e) < 0) {
        wrap_fail(wrap, PASSTHROUGH_OWN_FAILURE, &e);
    }
}

void wrap_turn_hear(struct wrap *wrap) {
    struct err e;

    if (request_receive(&wrap->turn.vigil.request, &e) < 0) {
        wrap_fail(wrap, PASSTHROUGH_OWN_FAILURE, &e);
        return;
    }
    put_next_question(wrap);
}

void wrap_turn_answer(struct wrap *wrap) {
    struct turn *turn = &wrap->turn;

    wrap_errand_finish(&turn->question);
    turn->answer = MAX(turn->question.answer, GATE_NOT_NOW);
    wrap_errand_drop(&turn->question);
    hearing_answer(&turn->vigil.hearing, false, &wrap->inbox.ended, &(struct err){0});
    turn->answer = GATE_NOT_NOW;
    put_next_question(wrap);
}

void wrap_turn_catch_up(struct wrap *wrap) {
    struct vigil vigil;
    struct err ignored;

    if (wrap->turn.session) {
        return;
    }
    if (vigil_begin(&vigil, wrap->bare.sandbox, &ignored) == 0) {
        vigil_end(&vigil, &wrap->inbox.ended, &ignored);
    }
    vigil_drop(&vigil);
}

int wrap_turn_begin(struct wrap *wrap, const char *session, struct buf *news, struct err *e) {
    struct checkpoints *checkpoints = &wrap->bare.checkpoints;
    const struct checkpointer checkpointer = checkpoints_checkpointer(checkpoints);
    const struct cancel *cancel = &wrap->inbox.ended;

    if (wrap->turn.session) {
        return 0;
    }
    wrap->turn.session = xstrdup(session);
    show_notes(wrap);
    if (vigil_begin(&wrap->turn.vigil, wrap->bare.sandbox, e) < 0 ||
        checkpoints_begin_turn(checkpoints, 0, news, cancel, e) < 0) {
        return e->code;
    }
    return checkpointer_begin(&checkpointer, NULL, cancel, e);
}

int wrap_turn_end(struct wrap *wrap, struct err *e) {
    struct turn *turn = &wrap->turn;
    struct checkpoints *checkpoints = &wrap->bare.checkpoints;
    const struct checkpointer checkpointer = checkpoints_checkpointer(checkpoints);
    const struct cancel *cancel = &wrap->inbox.signalled;

    if (!turn->session) {
        return 0;
    }
    wrap_errand_drop(&turn->question);
    if (turn->vigil.request.channel.fd >= 0) {
        vigil_end(&turn->vigil, cancel, &(struct err){0});
    }
    vigil_drop(&turn->vigil);
    checkpointer_end(&checkpointer, cancel);
    int r = checkpoints_end_turn(checkpoints, cancel, e);
    free(mem_take(&turn->session));
    return r;
}
