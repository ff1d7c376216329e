#include "agent/transcript.h"

#include <ctype.h>

#include "base/text.h"
#include "core/mem.h"
#include "core/utf8.h"

#define NAME_BYTES_MAX 64

/* Nine letters and digits is the one form that Mistral's templates take. */
#define INVENTED_ID_SIZE 10

#define CUT_OFF                                                                                 \
    "Error: hutch was stopped before this call had a result. It may have run in part, in full " \
    "or not at all, and was not repeated. Check before you run it again."

/* One count for all histories, since a model may outlive the one that it first saw. */
static uint64_t next_serial(void) {
    static _Atomic uint64_t last;

    return ++last;
}

void transcript_drop(struct transcript *transcript) {
    for (size_t i = 0; i < transcript->count; i++) {
        message_drop(&transcript->messages[i]);
    }
    free(transcript->messages);
    json_decref(transcript->ids);
    json_decref(transcript->waiting);
    *transcript = (struct transcript){0};
}

static struct message *last_of(const struct transcript *transcript) {
    return &transcript->messages[transcript->count - 1];
}

/* Takes the message. Some servers refuse an empty one. */
static void append(struct transcript *transcript, struct message message) {
    if (message.role != ROLE_TOOL && message.call_count == 0 &&
        span_trim(span_of(message.text)).len == 0) {
        free(message.text);
        message.text = xstrdup(message.role == ROLE_ASSISTANT ? "[no answer]" : "[no text]");
    }
    message.serial = next_serial();
    transcript->messages = xgrow(transcript->messages, transcript->count, sizeof message);
    transcript->messages[transcript->count++] = message;
}

static void fit_name(struct tool_call *call) {
    if (!*call->name) {
        free(call->name);
        call->name = xstrdup("unnamed");
    }
    call->name[strnlen(call->name, NAME_BYTES_MAX)] = '\0';
    for (char *c = call->name; *c; c++) {
        *c = (char)(isalnum((unsigned char)*c) || *c == '-' ? *c : '_');
    }
}

void transcript_fit_calls(const struct transcript *transcript, struct message *reply) {
    SCOPED(json) json_t *own = json_object();

    for (size_t i = 0; i < reply->call_count; i++) {
        struct tool_call *call = &reply->calls[i];
        while (!*call->id || !utf8_valid(span_of(call->id)) || json_object_get(own, call->id) ||
               json_object_get(transcript->ids, call->id)) {
            call->id = xreallocarray(call->id, INVENTED_ID_SIZE, 1);
            text_random_id(call->id, INVENTED_ID_SIZE);
        }
        json_object_set_new(own, call->id, json_true());
        fit_name(call);
    }
}

static const char *waiting_id(const struct transcript *transcript, size_t index, size_t column) {
    return json_string_value(json_array_get(json_array_get(transcript->waiting, index), column));
}

static void answer_waiting(struct transcript *transcript) {
    for (size_t i = 0; i < json_array_size(transcript->waiting); i++) {
        append(transcript, (struct message){ROLE_TOOL, xstrdup(CUT_OFF),
                                            .call_id = xstrdup(waiting_id(transcript, i, 1)),
                                            .is_error = true});
    }
    json_array_clear(transcript->waiting);
}

/* A result that no call waits for is left out. */
static void add_result(struct transcript *transcript, const struct message *result) {
    for (size_t i = 0; result->call_id && i < json_array_size(transcript->waiting); i++) {
        if (strcmp(waiting_id(transcript, i, 0), result->call_id) == 0) {
            struct message copy = message_copy(result);
            free(copy.call_id);
            copy.call_id = xstrdup(waiting_id(transcript, i, 1));
            append(transcript, copy);
            json_array_remove(transcript->waiting, i);
            return;
        }
    }
}

static void merge(struct message *into, const struct message *more) {
    SCOPED(mem) char *text = into->text;
    SCOPED(json) json_t *images = into->images;
    bool runs_on = into->mark == MARK_SURVEY || span_ends(span_of(text), "\n\n");

    into->text = xasprintf("%s%s%s", text, runs_on ? "" : "\n\n", more->text);
    into->mark = more->mark;
    into->images = images || more->images ? json_array() : NULL;
    json_array_extend(into->images, images);
    json_array_extend(into->images, more->images);
    into->serial = next_serial();
}

static void add_user(struct transcript *transcript, const struct message *message) {
    answer_waiting(transcript);
    if (last_of(transcript)->role == ROLE_USER) {
        merge(last_of(transcript), message);
        return;
    }
    if (last_of(transcript)->role == ROLE_TOOL) {
        append(transcript, (struct message){ROLE_ASSISTANT, xstrdup("[stopped before answering]")});
    }
    append(transcript, message_copy(message));
}

static void add_reply(struct transcript *transcript, const struct message *reply) {
    struct message copy = message_copy(reply);

    transcript_close(transcript);
    transcript_fit_calls(transcript, &copy);
    for (size_t i = 0; i < copy.call_count; i++) {
        json_object_set_new(transcript->ids, copy.calls[i].id, json_true());
        json_array_append_new(
            transcript->waiting,
            json_pack("[o, s]", json_text_of(reply->calls[i].id), copy.calls[i].id));
    }
    append(transcript, copy);
}

void transcript_add(struct transcript *transcript, const struct message *message) {
    if (transcript->count == 0) {
        assert(message->role == ROLE_SYSTEM);
        transcript->ids = json_object();
        transcript->waiting = json_array();
        append(transcript, message_copy(message));
    } else if (message->role == ROLE_USER) {
        add_user(transcript, message);
    } else if (message->role == ROLE_ASSISTANT) {
        add_reply(transcript, message);
    } else if (message->role == ROLE_TOOL) {
        add_result(transcript, message);
    }
}

void transcript_close(struct transcript *transcript) {
    answer_waiting(transcript);
    if (last_of(transcript)->role == ROLE_SYSTEM || last_of(transcript)->role == ROLE_ASSISTANT) {
        append(transcript, (struct message){ROLE_USER, xstrdup("Go on.")});
    }
}
