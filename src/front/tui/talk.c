#include "front/tui/talk.h"

#include "core/mem.h"
#include "front/question.h"
#include "front/slash.h"
#include "front/tui/asking.h"
#include "front/tui/commands.h"
#include "session/aside.h"
#include "session/past.h"

static struct cancel timed_cancel(const struct talk *talk) {
    return (struct cancel){talk->stop_fd, clock_deadline_ms(talk->settings->timeout_ms)};
}

static void tell_story(void *context, const struct event *event) {
    SCOPED(seat) struct desk *desk = desk_sit(context);

    story_tell(&desk->story, event);
}

static void show_standing(struct talk *talk) {
    struct window_use window = steering_window_use(&talk->session);
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);

    free(desk->model);
    desk->model = xstrdup(talk->session.agent.model->name);
    desk->window = window;
    free(desk->socket_path);
    desk->socket_path = xstrdup(talk->session.sandbox->started.socket_path);
}

static void hear(void *context, const struct event *event) {
    struct talk *talk = context;

    if (event->type == EVENT_START || event->type == EVENT_REQUEST) {
        show_standing(talk);
    }
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);
    desk->has_stopped |= desk->is_stopping && event->type == EVENT_TOOL_RESULT;
    if (talk->narrator) {
        narrator_tell(talk->narrator, event);
    } else {
        story_tell(&desk->story, event);
    }
}

static int ask(void *context, const char *target, const struct cancel *cancel, struct err *e) {
    const struct talk *talk = context;

    return talk->narrator ? question_ask(talk->narrator->console, target, cancel, e)
                          : asking_allow(talk->desk, target, cancel, e);
}

static int approve(void *talk, const struct tool_call *call, struct approval *out,
                   const struct cancel *cancel, struct err *e) {
    return asking_approve(((struct talk *)talk)->desk, call, out, cancel, e);
}

static void show_activity(struct talk *talk, const char *activity) {
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);

    story_settle(&desk->story);
    desk->story.activity = activity;
}

static void show_failure(struct talk *talk, enum status status, const struct err *why) {
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);

    if (status == STATUS_INTERRUPTED && !talk->is_over) {
        story_note(&desk->story, INK_WARNING, "Stopped");
    } else if (status != STATUS_DONE) {
        story_note(&desk->story, INK_BAD, "hutch: %s", why->msg);
    }
}

static void finish_opening(struct talk *talk, enum status status) {
    struct session *session = &talk->session;
    struct err e;

    talk->outcome.status = status;
    talk->is_over = status != STATUS_DONE;
    if (!talk->is_over && session->archive.past &&
        past_replay(session, &(struct event_sink){tell_story, talk->desk}, &e) < 0) {
        show_failure(talk, STATUS_STORE_ERROR, &e);
    }
    show_activity(talk, "Working");
}

void talk_open(struct talk *talk) {
    const struct event_sink sink = {
        hear, talk, ask, approve, .wants_edits = true, .has_commands = true};
    struct cancel cancel = timed_cancel(talk);

    show_activity(talk, "Starting");
    finish_opening(
        talk, session_open(&talk->session, talk->settings, sink, &cancel, &talk->outcome.error));
}

static void show_way_back(struct talk *talk, const char *command) {
    const struct archive *archive = &talk->session.archive;
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);

    if (archive->is_kept && archive->messages > 0) {
        story_note(&desk->story, INK_DIM, "To go on with this conversation: %s %s", command,
                   talk->session.id);
    }
}

void talk_close(struct talk *talk) {
    talk->is_over = true;
    show_activity(talk, "Closing the sandbox");
    session_end(&talk->session, &(struct cancel){talk->stop_fd, CLOCK_NEVER}, &talk->outcome);
    show_failure(talk, talk->outcome.status, &talk->outcome.error);
    show_way_back(talk, "hutch --resume");
    session_drop(&talk->session);
    switchover_drop(&talk->switchover);
}

void talk_switch(struct talk *talk, const char *id) {
    struct cancel cancel = timed_cancel(talk);

    show_way_back(talk, "/resume");
    show_activity(talk, "Starting a new sandbox");
    finish_opening(talk, switchover_make(&talk->switchover, &talk->session, id, &cancel,
                                         &talk->outcome.error));
}

static void show_cost(struct talk *talk, const struct usage *usage, int64_t took_ms) {
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);
    SCOPED(buf) struct buf window = BUF_INIT(KIB);

    desk_describe_window(desk, &window);
    story_note(&desk->story, INK_DIM, "%s · %s tokens in, %s out · %s", DESK_DURATION(took_ms),
               DESK_COUNT(usage->request_tokens), DESK_COUNT(usage->response_tokens),
               buf_text(&window));
}

static void take_turn(struct talk *talk, const char *text, struct outcome *outcome) {
    struct session *session = &talk->session;
    struct cancel cancel = timed_cancel(talk);
    struct span name, operands;

    if (slash_split(text, &name, &operands)) {
        outcome->status = slash_status_of(commands_run(talk, name, operands, &outcome->error));
    } else if (*text == '!') {
        outcome->status = slash_status_of(aside_run(session, text + 1, &cancel, &outcome->error));
    } else if (aside_mention_all(session, text, &cancel, &outcome->error) < 0) {
        outcome->status = slash_status_of(outcome->error.code);
        SCOPED(seat) struct desk *desk = desk_sit(talk->desk);
        outbox_take_back(&desk->outbox);
        outbox_prepend(&desk->outbox, span_of(text));
    } else {
        session_ask(session, text, &cancel, outcome);
    }
}

bool talk_take(struct talk *talk, const char *text) {
    SCOPED(outcome) struct outcome outcome = {0};
    int64_t began_ms = clock_now_ms();

    tell_story(talk->desk, &(struct event){EVENT_PROMPT, span_of(text)});
    take_turn(talk, text, &outcome);
    show_activity(talk, "Working");
    if (outcome.status == STATUS_SANDBOX_ERROR) {
        talk->outcome = (struct outcome){outcome.status, outcome.error};
        talk->is_over = true;
        return false;
    }
    show_failure(talk, outcome.status, &outcome.error);
    if (!talk->is_over) {
        show_standing(talk);
    }
    if (outcome.turns > 0 && (outcome.status == STATUS_DONE || outcome.usage.request_tokens > 0)) {
        show_cost(talk, &outcome.usage, clock_now_ms() - began_ms);
    }
    return outcome.status == STATUS_DONE;
}
