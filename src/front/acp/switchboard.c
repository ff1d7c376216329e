#include "front/acp/switchboard.h"

#include "base/process.h"
#include "base/signals.h"
#include "base/text.h"
#include "front/acp/lifetime.h"
#include "front/acp/stored.h"
#include "front/acp/turn.h"

#define PROTOCOL_VERSION 1
#define CHATS_MAX 64
#define FILES_FOR_A_CHAT 128

/* A handler returns this if a chat has taken the request, and will answer it. */
#define HANDED_ON 1

struct switchboard {
    struct service service;
    bool is_initialized;
    struct chat *chats[CHATS_MAX];
    size_t count;
};

struct call {
    struct switchboard *board;
    struct jsonrpc_message *message;
    const json_t *params;
    struct duty duty;
    json_t *result; /* left NULL for an empty one */
};

static void sweep(struct switchboard *board) {
    for (size_t i = board->count; i-- > 0;) {
        if (chat_is_over(board->chats[i])) {
            chat_free(board->chats[i]);
            board->chats[i] = board->chats[--board->count];
        }
    }
}

static struct chat *find_chat(const struct switchboard *board, const char *id) {
    for (size_t i = 0; id && i < board->count; i++) {
        if (strcmp(board->chats[i]->id, id) == 0) {
            return board->chats[i];
        }
    }
    return NULL;
}

static int start_chat(struct call *call, const char *id, struct err *e) {
    struct switchboard *board = call->board;

    sweep(board);
    if (board->count == CHATS_MAX) {
        return err_set(e, JSONRPC_INTERNAL_ERROR, "%d sessions are open already; close one",
                       CHATS_MAX);
    }
    if (chat_start(&board->service, id, call->message, call->duty, &board->chats[board->count], e) <
        0) {
        return e->code;
    }
    board->count++;
    return HANDED_ON;
}

static int initialize(struct call *call, struct err *e) {
    const json_t *offer = json_object_get(call->params, "clientCapabilities");
    const json_t *version = json_object_get(call->params, "protocolVersion");

    /* Early clients send a string. Whatever it is, the answer is the one version that we have. */
    if (!json_is_integer(version) && !json_is_string(version)) {
        return err_set(e, JSONRPC_INVALID_PARAMS, "protocolVersion must be an integer");
    }
    if (!call->board->is_initialized) {
        call->board->is_initialized = true;
        call->board->service.has_banners =
            json_is_object(json_object_get(json_object_get(offer, "session"), "notices"));
    }
    /* clang-format off */
    call->result = json_pack("{s:i, s:{s:s, s:s}, s:[], s:{s:b, s:{s:b, s:b}, s:{s:{}, s:{}, s:{}, s:{}, s:{}}}}",
        "protocolVersion", PROTOCOL_VERSION,
        "agentInfo", "name", "hutch", "version", HUTCH_VERSION,
        "authMethods",
        "agentCapabilities",
            "loadSession", true,
            "promptCapabilities", "image", true, "embeddedContext", true,
            "sessionCapabilities", "list", "resume", "close", "delete", "additionalDirectories");
    /* clang-format on */
    return 0;
}

static int authenticate(struct call *call, struct err *e) {
    (void)call;
    return err_set(e, JSONRPC_INVALID_PARAMS,
                   "hutch has no way to log in; it takes keys from its config and environment");
}

static int start_new(struct call *call, struct err *e) {
    char id[CHAT_ID_SIZE];

    do {
        text_random_id(id, sizeof id);
    } while (find_chat(call->board, id));
    return start_chat(call, id, e);
}

/* A session that is not open gets a chat too, which is where the store is looked into. */
static int hand_on(struct call *call, struct err *e) {
    const char *id;

    if (params_text(call->params, "sessionId", &id, e) < 0) {
        return e->code;
    }
    struct chat *chat = find_chat(call->board, id);
    int r = chat ? chat_post(chat, call->message, call->duty, e) : CHAT_OVER;
    if (r != CHAT_OVER) {
        return r < 0 ? r : HANDED_ON;
    }
    /* The store would take the start of an id, or one in capitals. */
    size_t len = strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (len == CHAT_ID_SIZE - 1 && !id[len]) {
        return start_chat(call, id, e);
    }
    return call->duty.bearing == BEARING_ENDING ? 0 : params_no_session(id, e);
}

/* A mode cannot wait for the end of a turn. It does wait for a load, so that it holds for a prompt
 * that was sent behind it. */
static int run_if_known(struct call *call, struct err *e) {
    struct errand errand = {
        find_chat(call->board, params_string(json_object_get(call->params, "sessionId"))),
        call->params};

    if (!errand.chat || !errand.chat->is_known) {
        return hand_on(call, e);
    }
    int r = call->duty.run(&errand, e);
    call->result = errand.result;
    return r;
}

static int set_option(struct call *call, struct err *e) {
    const char *option, *value;

    if (params_text(call->params, "configId", &option, e) < 0 ||
        params_text(call->params, "value", &value, e) < 0) {
        return e->code;
    }
    if (strcmp(option, PICKER_MODEL) == 0) {
        call->duty.run = turn_switch_model;
        return hand_on(call, e);
    }
    if (strcmp(option, PICKER_MODE) == 0) {
        call->duty.run = turn_pick_mode;
        return run_if_known(call, e);
    }
    return err_set(e, JSONRPC_INVALID_PARAMS,
                   "there is no option \"%.60s\". There are " PICKER_MODE " and " PICKER_MODEL,
                   option);
}

static int list(struct call *call, struct err *e) {
    return stored_list(call->params, &call->result, e);
}

static const struct {
    const char *name;
    int (*handle)(struct call *call, struct err *e);
    struct duty duty; /* for one that it hands on */
} methods[] = {
    {"initialize", initialize},
    {"authenticate", authenticate},
    {"session/new", start_new, {lifetime_new}},
    {"session/load", hand_on, {lifetime_load}},
    {"session/resume", hand_on, {lifetime_resume}},
    {"session/close", hand_on, {lifetime_close, BEARING_ENDING}},
    {"session/delete", hand_on, {lifetime_delete, BEARING_ENDING}},
    {"session/prompt", hand_on, {turn_prompt, BEARING_TURN}},
    {"session/set_mode", run_if_known, {turn_set_mode}},
    {"session/set_config_option", set_option},
    {"session/list", list},
};

static int handle(struct call *call, struct err *e) {
    const char *name = call->message->method;

    for (size_t i = 0; i < COUNT(methods); i++) {
        if (strcmp(name, methods[i].name) != 0) {
            continue;
        }
        if (!call->board->is_initialized && methods[i].handle != initialize) {
            return err_set(e, JSONRPC_INVALID_REQUEST, "send initialize first");
        }
        if (call->params && !json_is_object(call->params) && !json_is_null(call->params)) {
            return err_set(e, JSONRPC_INVALID_PARAMS, "params must be an object");
        }
        call->duty = methods[i].duty;
        return methods[i].handle(call, e);
    }
    return err_set(e, JSONRPC_NO_METHOD, "there is no method \"%.80s\"", name);
}

static void take_request(struct switchboard *board, struct jsonrpc_message *message) {
    struct call call = {board, message, message->body};
    struct err e;

    int r = handle(&call, &e);
    if (r != HANDED_ON) {
        endpoint_send(board->service.endpoint, params_reply(message->id, r, call.result, &e));
    }
}

/* One that makes no sense has nobody to be refused to. */
static void take_notification(struct switchboard *board, const struct jsonrpc_message *message) {
    const json_t *request_id = json_object_get(message->body, "requestId");
    struct chat *chat =
        find_chat(board, params_string(json_object_get(message->body, "sessionId")));

    if (chat && strcmp(message->method, "session/cancel") == 0) {
        chat_cancel(chat, NULL);
    } else if (request_id && strcmp(message->method, "$/cancel_request") == 0) {
        for (size_t i = 0; i < board->count; i++) {
            chat_cancel(board->chats[i], request_id);
        }
    }
}

int switchboard_run(const struct flags *flags) {
    SCOPED(endpoint) struct endpoint *endpoint = endpoint_open();
    struct switchboard board = {{endpoint, flags}};
    struct cancel signals = {signals_watch_endings(), CLOCK_NEVER};

    process_raise_file_limit((uint64_t)CHATS_MAX * FILES_FOR_A_CHAT);
    json_object_seed(0); /* or the first two objects would race for it */
    for (;;) {
        SCOPED(jsonrpc_message) struct jsonrpc_message message = {0};
        if (endpoint_next(endpoint, &message, &signals, &(struct err){0}) <= 0) {
            break;
        }
        if (message.kind == JSONRPC_REQUEST) {
            take_request(&board, &message);
        } else {
            take_notification(&board, &message);
        }
    }
    for (size_t i = 0; i < board.count; i++) {
        chat_dismiss(board.chats[i]);
    }
    for (size_t i = 0; i < board.count; i++) {
        chat_free(board.chats[i]);
    }
    int number = signals_take(signals.fd);
    return number ? status_exit_code(STATUS_INTERRUPTED, number) : 0;
}
