#include "model/message.h"

#include "core/mem.h"

static const char *const role_names[] = {[ROLE_SYSTEM] = "system",
                                         [ROLE_USER] = "user",
                                         [ROLE_ASSISTANT] = "assistant",
                                         [ROLE_TOOL] = "tool"};

static const char *const mark_names[] = {[MARK_TASK] = "task",
                                         [MARK_LASTING] = "lasting",
                                         [MARK_SUMMARY] = "summary",
                                         [MARK_SURVEY] = "survey"};

const char *role_name(enum role role) {
    return role_names[role];
}

void message_drop(struct message *message) {
    for (size_t i = 0; i < message->call_count; i++) {
        free(message->calls[i].id);
        free(message->calls[i].name);
        free(message->calls[i].flaw);
        json_decref(message->calls[i].arguments);
    }
    free(message->calls);
    free(message->text);
    free(message->call_id);
    free(message->reasoning);
    json_decref(message->images);
    json_decref(message->echo);
    *message = (struct message){0};
}

static char *duplicate(const char *text) {
    return text ? xstrdup(text) : NULL;
}

struct message message_copy(const struct message *message) {
    struct message copy = *message;

    copy.text = xstrdup(message->text);
    copy.call_id = duplicate(message->call_id);
    copy.reasoning = duplicate(message->reasoning);
    json_incref(copy.images);
    json_incref(copy.echo);
    copy.calls = NULL;
    for (size_t i = 0; i < message->call_count; i++) {
        const struct tool_call *call = &message->calls[i];
        copy.calls = xgrow(copy.calls, i, sizeof *copy.calls);
        copy.calls[i] = (struct tool_call){xstrdup(call->id), xstrdup(call->name),
                                           json_incref(call->arguments), duplicate(call->flaw)};
    }
    return copy;
}

static json_t *text_if_any(const char *text) {
    return text ? json_text_of(text) : NULL;
}

static char *copy_if_any(const json_t *object, const char *key) {
    return duplicate(json_string_value(json_object_get(object, key)));
}

json_t *message_to_json(const struct message *message) {
    json_t *calls = message->call_count > 0 ? json_array() : NULL;

    for (size_t i = 0; i < message->call_count; i++) {
        const struct tool_call *call = &message->calls[i];
        json_array_append_new(calls,
                              json_pack("{s:o, s:o, s:O, s:o*}", "id", json_text_of(call->id),
                                        "name", json_text_of(call->name), "arguments",
                                        call->arguments, "flaw", text_if_any(call->flaw)));
    }
    return json_pack("{s:s, s:o, s:o*, s:o*, s:o*, s:O*, s:o*, s:O*, s:s*}", "role",
                     role_name(message->role), "text", json_text_of(message->text), "calls", calls,
                     "call_id", text_if_any(message->call_id), "is_error",
                     message->is_error ? json_true() : NULL, "images", message->images, "reasoning",
                     text_if_any(message->reasoning), "echo", message->echo, "mark",
                     mark_names[message->mark]);
}

static struct tool_call call_from_json(const json_t *stored) {
    json_t *arguments = json_object_get(stored, "arguments");

    return (struct tool_call){xstrdup(json_get_text(stored, "id")),
                              xstrdup(json_get_text(stored, "name")),
                              json_is_object(arguments) ? json_incref(arguments) : json_object(),
                              copy_if_any(stored, "flaw")};
}

static enum mark mark_from_json(const json_t *stored) {
    for (size_t mark = MARK_NONE + 1; mark < COUNT(mark_names); mark++) {
        if (span_is(json_get_span(stored, "mark"), mark_names[mark])) {
            return (enum mark)mark;
        }
    }
    return MARK_NONE;
}

int message_from_json(const json_t *stored, struct message *out, struct err *e) {
    const json_t *calls = json_object_get(stored, "calls");
    size_t role = 0;

    while (role < COUNT(role_names) && !span_is(json_get_span(stored, "role"), role_names[role])) {
        role++;
    }
    if (role == COUNT(role_names) || !json_is_string(json_object_get(stored, "text"))) {
        return err_set(e, -EBADMSG, "a message has no known role, or no text");
    }
    *out = (struct message){.role = (enum role)role,
                            .text = copy_if_any(stored, "text"),
                            .call_id = copy_if_any(stored, "call_id"),
                            .is_error = json_is_true(json_object_get(stored, "is_error")),
                            .mark = mark_from_json(stored),
                            .images = json_incref(json_object_get(stored, "images")),
                            .reasoning = copy_if_any(stored, "reasoning"),
                            .echo = json_incref(json_object_get(stored, "echo"))};
    while (out->call_count < json_array_size(calls)) {
        out->calls = xgrow(out->calls, out->call_count, sizeof *out->calls);
        out->calls[out->call_count] = call_from_json(json_array_get(calls, out->call_count));
        out->call_count++;
    }
    return 0;
}
