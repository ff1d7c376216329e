#include "front/acp/herald.h"

#include <inttypes.h>

#include "base/text.h"
#include "core/mem.h"
#include "session/past.h"
#include "session/steering.h"

#define WAITING_MAX 50

void herald_init(struct herald *herald, const struct link *link, const struct session *session,
                 bool has_banners, bool is_verbose) {
    *herald = (struct herald){{link, session, {&session->project}},
                              has_banners,
                              .refusals.has_commands = true,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .log = console_open(is_verbose)};
}

void herald_drop(struct herald *herald) {
    places_drop(&herald->calls.places);
    json_decref(herald->message_id);
    strv_drop(&herald->waiting);
}

/* Takes `id`. */
static void send_chunk(const struct herald *herald, const char *kind, json_t *id,
                       struct span text) {
    link_update(herald->calls.link, kind,
                json_pack("{s:o, s:o}", "content", link_text(text), "messageId", id));
}

void herald_say(struct herald *herald, struct span text) {
    send_chunk(herald, "agent_message_chunk", link_new_id(), text);
}

/* Among the model's words it is a quotation, a paragraph away from them. */
static void show_notice(struct herald *herald, struct span text) {
    SCOPED(buf) struct buf quoted = BUF_INIT(SIZE_MAX / 2);
    const char *lead = "\n\n> **hutch:** ";

    if (herald->has_banners) {
        link_update(herald->calls.link, "notice",
                    json_pack("{s:s, s:o}", "severity", "info", "title", json_text(text)));
        return;
    }
    for (struct span line; span_split(&text, '\n', &line); lead = "  \n> ") {
        buf_add_text(&quoted, lead);
        text_add_printable(&quoted, line);
    }
    buf_add_text(&quoted, "\n\n");
    herald_say(herald, buf_span(&quoted));
}

static void take_notice(struct herald *herald, const struct notice *notice) {
    struct span text = span_trim(span_of(notice->kind == NOTICE_INFO ? notice->text : ""));
    /* The user has just picked that conversation, and is looking at it. */
    bool matters = text.len > 0 && !span_starts(text, "resuming ");

    pthread_mutex_lock(&herald->lock);
    console_notice_if_read(&herald->log, notice);
    if (matters && herald->is_in_turn) {
        show_notice(herald, text);
    } else if (matters && herald->waiting.count < WAITING_MAX) {
        strv_push(&herald->waiting, xmemdup(text.ptr, text.len));
    }
    pthread_mutex_unlock(&herald->lock);
}

void herald_notice(struct herald *herald, const char *format, ...) {
    char text[2 * sizeof(struct err)];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    take_notice(herald, &(struct notice){NOTICE_INFO, text});
}

void herald_begin_turn(struct herald *herald) {
    pthread_mutex_lock(&herald->lock);
    herald->is_in_turn = true;
    for (size_t i = 0; i < herald->waiting.count; i++) {
        show_notice(herald, span_of(herald->waiting.items[i]));
    }
    strv_drop(&herald->waiting);
    pthread_mutex_unlock(&herald->lock);
}

void herald_end_turn(struct herald *herald) {
    pthread_mutex_lock(&herald->lock);
    herald->is_in_turn = false;
    pthread_mutex_unlock(&herald->lock);
}

void herald_title(struct herald *herald, const char *title) {
    if (title && *title && !herald->has_title) {
        herald->has_title = true;
        link_update(herald->calls.link, "session_info_update",
                    json_pack("{s:o}", "title", json_text_of(title)));
    }
}

void herald_usage(const struct herald *herald) {
    const struct session *session = herald->calls.session;
    struct window_use use =
        session->sandbox ? steering_window_use(session) : (struct window_use){0};

    if (use.window_tokens > 0) {
        link_update(herald->calls.link, "usage_update",
                    json_pack("{s:I, s:I}", "used", (json_int_t)use.used_tokens, "size",
                              (json_int_t)use.window_tokens));
    }
}

static void tell_words(struct herald *herald, const char *kind, struct span text) {
    herald->message_id = herald->message_id ? herald->message_id : link_new_id();
    if (text.len > 0) {
        send_chunk(herald, kind, json_incref(herald->message_id), text);
    }
}

static void end_message(struct herald *herald) {
    json_decref(json_take(&herald->message_id));
}

static void tell_mishap(struct herald *herald, const struct event *event) {
    SCOPED(buf) struct buf text = BUF_INIT(8 * KIB);

    herald->refusals.hindrance = event->hindrance;
    refusals_describe(&herald->refusals, event->record, &text);
    herald_notice(herald, "%s", buf_text(&text));
}

static void tell_compaction(struct herald *herald, const struct event_compaction *compaction) {
    herald_notice(
        herald, "compacted the conversation from about %" PRIu64 " tokens to %" PRIu64 "%s",
        compaction->before_tokens, compaction->after_tokens,
        compaction->is_squeezed ? ", and had to shorten earlier prompts or instructions" : "");
}

static void tell(void *context, const struct event *event) {
    struct herald *herald = context;

    switch (event->type) {
    case EVENT_NOTICE:
        return take_notice(herald, event->notice);
    case EVENT_PROMPT:
        return send_chunk(herald, "user_message_chunk", link_new_id(), event->text);
    case EVENT_REQUEST:
        end_message(herald);
        return herald_title(herald, herald->calls.session->archive.scribe.title);
    case EVENT_TEXT:
        return tell_words(herald, "agent_message_chunk", event->text);
    case EVENT_REASONING:
        return tell_words(herald, "agent_thought_chunk", event->text);
    case EVENT_RETRY:
        end_message(herald);
        return herald_notice(herald, "%.*s", SPAN_ARG(event->text));
    case EVENT_USAGE:
        end_message(herald);
        return herald->is_replaying ? (void)0 : herald_usage(herald);
    case EVENT_TOOL_CALL:
        return toolcalls_begin(&herald->calls, event->call);
    case EVENT_TOOL_OUTPUT:
        return toolcalls_add_output(&herald->calls, event->text);
    case EVENT_TOOL_RESULT:
        return toolcalls_end(&herald->calls, event);
    case EVENT_MISHAP:
        return tell_mishap(herald, event);
    case EVENT_COMPACTION:
        return tell_compaction(herald, event->compaction);
    case EVENT_START:
    case EVENT_SUMMARISING:
        return;
    }
}

static int ask(void *context, const char *target, const struct cancel *cancel, struct err *e) {
    struct herald *herald = context;

    pthread_mutex_lock(&herald->lock);
    bool can_ask = herald->is_in_turn;
    pthread_mutex_unlock(&herald->lock);
    return can_ask ? link_ask_network(herald->calls.link, target, cancel, e) : GATE_NOT_NOW;
}

static int approve(void *herald, const struct tool_call *call, struct approval *out,
                   const struct cancel *cancel, struct err *e) {
    return toolcalls_approve(&((struct herald *)herald)->calls, call, out, cancel, e);
}

struct event_sink herald_sink(struct herald *herald) {
    return (struct event_sink){tell,
                               herald,
                               ask,
                               approve,
                               .wants_edits = true,
                               .follows_to_end = true,
                               .has_commands = true};
}

int herald_replay(struct herald *herald, const char *id, struct err *e) {
    struct event_sink sink = herald_sink(herald);

    herald->is_replaying = true;
    int r = past_replay_stored(id, &sink, e);
    herald->is_replaying = false;
    return r;
}
