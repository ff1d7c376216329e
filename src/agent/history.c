#include "agent/history.h"

#include <ctype.h>

#include "base/text.h"
#include "core/mem.h"

#define NAME_BYTES_MAX 64
#define INVENTED_ID_SIZE \
    10 /* nine letters and digits is the one form that Mistral's templates take */

static void add(struct history *history, struct message message) {
    history->messages = xgrow(history->messages, history->count, sizeof *history->messages);
    history->messages[history->count++] = message;
}

void history_init(struct history *history, const char *system_prompt) {
    *history = (struct history){0};
    add(history, (struct message){ROLE_SYSTEM, .text = xstrdup(system_prompt)});
}

void history_drop(struct history *history) {
    for (size_t i = 0; i < history->count; i++) {
        message_drop(&history->messages[i]);
    }
    free(history->messages);
    *history = (struct history){0};
}

void history_restore(struct history *history, struct message *message) {
    add(history, *message);
    *message = (struct message){0};
}

void history_add_user(struct history *history, const char *text) {
    struct message *last = &history->messages[history->count - 1];

    if (last->role == ROLE_USER) {
        SCOPED(mem) char *unanswered = last->text;
        last->text = xasprintf("%s\n\n%s", unanswered, text);
        return;
    }
    if (last->role == ROLE_TOOL) {
        add(history,
            (struct message){ROLE_ASSISTANT, .text = xstrdup("[stopped before answering]")});
    }
    add(history, (struct message){ROLE_USER, .text = xstrdup(text)});
}

static bool has_id(const struct tool_call *calls, size_t count, const char *id) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(calls[i].id, id) == 0) {
            return true;
        }
    }
    return false;
}

/* Servers take back only plain names, and ids that stand once in the whole conversation. */
static void mend_call(const struct history *history, struct message *reply, size_t index) {
    struct tool_call *call = &reply->calls[index];
    bool unfit = !*call->id || has_id(reply->calls, index, call->id);

    for (size_t i = 0; i < history->count && !unfit; i++) {
        unfit = has_id(history->messages[i].calls, history->messages[i].call_count, call->id);
    }
    if (unfit) {
        call->id = xreallocarray(call->id, INVENTED_ID_SIZE, 1);
        text_random_id(call->id, INVENTED_ID_SIZE);
    }
    call->name[strnlen(call->name, NAME_BYTES_MAX)] = '\0';
    for (char *c = call->name; *c; c++) {
        *c = (char)(isalnum((unsigned char)*c) || *c == '-' ? *c : '_');
    }
}

void history_add_reply(struct history *history, struct message *reply) {
    for (size_t i = 0; i < reply->call_count; i++) {
        mend_call(history, reply, i);
    }
    if (reply->call_count == 0 && span_trim(span_of(reply->text)).len == 0) {
        free(reply->text);
        reply->text = xstrdup("[no answer]"); /* some servers refuse an empty message */
    }
    add(history, *reply);
    *reply = (struct message){0};
}

void history_add_result(struct history *history, const struct tool_call *call, struct span text) {
    add(history,
        (struct message){ROLE_TOOL, xmemdup(text.ptr, text.len), .call_id = xstrdup(call->id)});
}
