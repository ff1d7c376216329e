#include "session/past.h"

#include "store/catalog.h"
#include "store/chronicle.h"

struct replay {
    const struct event_sink *sink;
    struct message reply; /* the latest */
    size_t told;          /* how many of its calls */
};

static void replay_drop(struct replay *replay) {
    message_drop(&replay->reply);
}

static void tell_call(struct replay *replay, const char *result, bool is_error) {
    const struct tool_call *call = &replay->reply.calls[replay->told++];

    EMIT(replay->sink, EVENT_TOOL_CALL, .call = call);
    EMIT(replay->sink, EVENT_TOOL_RESULT, .call = call, .text = span_of(result),
         .is_error = is_error);
}

static void tell_unanswered(struct replay *replay) {
    while (replay->told < replay->reply.call_count) {
        tell_call(replay, "Error: hutch was stopped before this call had a result", true);
    }
}

/* Takes the message. */
static void tell_reply(struct replay *replay, struct message *message, const json_t *usage) {
    message_drop(&replay->reply);
    replay->reply = *message;
    replay->told = 0;
    *message = (struct message){0};

    const struct message *reply = &replay->reply;
    if (reply->reasoning && *reply->reasoning) {
        EMIT(replay->sink, EVENT_REASONING, .text = span_of(reply->reasoning));
    }
    if (*reply->text) {
        EMIT(replay->sink, EVENT_TEXT, .text = span_of(reply->text));
    }
    EMIT(replay->sink, EVENT_USAGE,
         .usage = &(struct usage){
             json_get_count(usage, "requests"), json_get_count(usage, "request_tokens"),
             json_get_count(usage, "response_tokens"), json_get_count(usage, "cached_tokens")});
}

/* Results are stored in the order of their calls. */
static void tell_entry(struct replay *replay, const json_t *entry) {
    SCOPED(message) struct message message = {0};
    struct err ignored;

    if (!chronicle_stands(entry) ||
        message_from_json(json_object_get(entry, "message"), &message, &ignored) < 0) {
        return;
    }
    if (message.role == ROLE_TOOL) {
        if (replay->told < replay->reply.call_count) {
            tell_call(replay, message.text, message.is_error);
        }
        return;
    }
    tell_unanswered(replay);
    if (message.role == ROLE_ASSISTANT) {
        tell_reply(replay, &message, json_object_get(entry, "usage"));
    } else if (message.mark == MARK_TASK) {
        EMIT(replay->sink, EVENT_PROMPT, .text = span_of(message.text));
    }
}

int past_replay(struct session *session, const struct event_sink *sink, struct err *e) {
    SCOPED(replay) struct replay replay = {sink};
    SCOPED(json) json_t *entries = NULL;

    int r = archive_read(session, &entries, e);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        tell_entry(&replay, json_array_get(entries, i));
    }
    tell_unanswered(&replay);
    return r;
}

int past_replay_stored(const char *id, const struct event_sink *sink, struct err *e) {
    SCOPED(session) struct session session = {0};

    snprintf(session.id, sizeof session.id, "%s", id);
    return store_open(STORE_READ, NULL, NULL, &session.archive.scribe.store, e) < 0
               ? e->code
               : past_replay(&session, sink, e);
}

int past_list(const char *project, const struct notifier *notifier, json_t *summaries,
              struct err *e) {
    SCOPED(store) struct store *store = NULL;

    int r = store_open(STORE_READ, NULL, notifier, &store, e);
    return r == -ENOENT ? 0 : r < 0 ? r : catalog_list(store, project, summaries, e);
}
