/*
 * The editor's requests on their way to a wrapped agent, and their answers on the way back.
 */
#include "core/mem.h"
#include "core/utf8.h"
#include "front/acp/wrap/private.h"

#define STOP_PATIENCE_S 5
#define ERROR_BYTES_MAX (16 * KIB)
#define FOLDERS_MAX 1024
#define SESSION_ID_BYTES_MAX KIB

#define SESSION_KEYS "sessionId,cwd,additionalDirectories,mcpServers"

struct passage {
    const char *method;
    const char *keys; /* of the params that the agent gets */
    const struct field *result;
    int (*prepare)(struct wrap *wrap, json_t *params, struct err *e);
};

static const struct passage passages[] = {
    {"initialize", "protocolVersion,clientCapabilities,clientInfo", shape_initialized,
     wrap_inward_initialize},
    {"authenticate", "methodId", shape_empty},
    {"logout", "", shape_empty},
    {"session/new", SESSION_KEYS, shape_new_session, wrap_inward_session},
    {"session/fork", SESSION_KEYS, shape_new_session, wrap_inward_session},
    {"session/load", SESSION_KEYS, shape_old_session, wrap_inward_session},
    {"session/resume", SESSION_KEYS, shape_old_session, wrap_inward_session},
    {"session/list", "cwd,cursor", shape_sessions, wrap_inward_list},
    {"session/close", "sessionId", shape_empty},
    {"session/delete", "sessionId", shape_empty},
    {"session/set_mode", "sessionId,modeId", shape_empty},
    {"session/set_config_option", "sessionId,configId,type,value", shape_options},
    {"session/prompt", "sessionId,prompt", shape_stop, wrap_inward_prompt},
};

static const struct passage *find_passage(const char *method) {
    for (size_t i = 0; i < COUNT(passages); i++) {
        if (strcmp(passages[i].method, method) == 0) {
            return &passages[i];
        }
    }
    return NULL;
}

static bool is_prompt(const struct pending *pending) {
    return pending->passage && pending->passage->result == shape_stop;
}

/* 0 finds a free place. */
static struct pending *find_pending(struct wrap *wrap, json_int_t number) {
    for (size_t i = 0; i < WRAP_PENDING_MAX; i++) {
        if (wrap->pending[i].number == number) {
            return &wrap->pending[i];
        }
    }
    return NULL;
}

/* With what hutch has had no session to say in: a host that was refused may well be the cause. */
static json_t *error_of(const struct wrap *wrap, json_t *id, int code, const char *text) {
    SCOPED(buf) struct buf message = BUF_INIT(2 * ERROR_BYTES_MAX);

    buf_add(&message, utf8_head(span_of(text), ERROR_BYTES_MAX));
    for (size_t i = 0; i < wrap->turn.notes.count; i++) {
        buf_printf(&message, "\n%s", wrap->turn.notes.items[i]);
    }
    if (code == ACP_AUTH_REQUIRED) {
        buf_add_text(&message, "\nhutch: the agent is in a sandbox. Give it a key with --secret, "
                               "or log in there with `hutch exec --workspace NAME`");
    }
    return jsonrpc_error(id, code, buf_text(&message));
}

/* The turn ends before its answer goes out, so that `hutch undo` works at once. Takes `reply`. */
static void conclude(struct wrap *wrap, struct pending *pending, json_t *reply) {
    struct pending ended = *pending;
    const struct pending *other = NULL;
    struct err e;

    *pending = (struct pending){0};
    for (size_t i = 0; !other && i < WRAP_PENDING_MAX; i++) {
        other = is_prompt(&wrap->pending[i]) ? &wrap->pending[i] : NULL;
    }
    if (other && wrap->turn.session) {
        free(wrap->turn.session);
        wrap->turn.session = xstrdup(json_string_value(other->session));
    } else if (wrap_turn_end(wrap, &e) < 0) {
        json_decref(reply);
        reply = jsonrpc_error(ended.id, JSONRPC_INTERNAL_ERROR, e.msg);
    }
    endpoint_send(wrap->inbox.endpoint, reply);
    json_decref(ended.id);
    json_decref(ended.session);
    json_decref(ended.cwd);
}

static json_t *pick(json_t *params, const char *keys) {
    json_t *picked = json_object();

    for (struct span rest = span_of(keys), key; span_split(&rest, ',', &key);) {
        SCOPED(mem) char *name = xmemdup(key.ptr, key.len);
        json_object_set(picked, name, json_object_get(params, name));
    }
    return picked;
}

static void pass_on(struct wrap *wrap, struct pending *pending, json_t *given) {
    const struct passage *passage = pending->passage;
    SCOPED(json) json_t *params = pick(given, passage->keys);
    struct err e;

    if (passage->prepare && passage->prepare(wrap, params, &e) < 0) {
        bool is_misuse = e.code == -EINVAL && wrap->failure.code == 0;
        conclude(wrap, pending,
                 jsonrpc_error(pending->id,
                               is_misuse ? JSONRPC_INVALID_PARAMS : JSONRPC_INTERNAL_ERROR, e.msg));
        return;
    }
    pending->session = json_incref(json_object_get(params, "sessionId"));
    pending->cwd = json_incref(json_object_get(params, "cwd"));
    pending->due_ms = clock_deadline_ms(wrap->settings->timeout_ms);
    if (!wrap_agent_send(wrap,
                         jsonrpc_request(pending->number, passage->method, json_take(&params)))) {
        conclude(wrap, pending,
                 jsonrpc_error(pending->id, JSONRPC_INTERNAL_ERROR,
                               "the agent has not read what it was sent before"));
    }
}

static void take_request(struct wrap *wrap, const struct jsonrpc_message *request) {
    const struct passage *passage = find_passage(request->method);
    struct pending *pending = find_pending(wrap, 0);
    json_t *refusal = NULL;

    if (!passage) {
        refusal = jsonrpc_error(request->id, JSONRPC_NO_METHOD,
                                "hutch passes no such method to an agent in its sandbox");
    } else if (!wrap->agent && passage->result != shape_initialized) {
        refusal = jsonrpc_error(request->id, JSONRPC_INVALID_REQUEST, "send `initialize` first");
    } else if (!pending) {
        refusal = jsonrpc_error(request->id, JSONRPC_INTERNAL_ERROR,
                                "the agent has too many requests open");
    }
    if (refusal || !pending) {
        endpoint_send(wrap->inbox.endpoint, refusal);
        return;
    }
    *pending = (struct pending){passage, json_incref(request->id), ++wrap->last_number};
    pass_on(wrap, pending, request->body);
}

static void expect_stop(struct pending *pending) {
    if (is_prompt(pending) && pending->state == PENDING_WORKING) {
        pending->state = PENDING_CANCELLED;
        pending->due_ms = clock_deadline_ms(STOP_PATIENCE_S * 1000L);
    }
}

static void cancel_session(struct wrap *wrap, json_t *session) {
    for (size_t i = 0; i < WRAP_PENDING_MAX; i++) {
        if (json_equal(wrap->pending[i].session, session)) {
            expect_stop(&wrap->pending[i]);
        }
    }
    wrap_agent_send(
        wrap, jsonrpc_notification("session/cancel", json_pack("{s:O}", "sessionId", session)));
}

static void cancel_request(struct wrap *wrap, const json_t *id) {
    for (size_t i = 0; i < WRAP_PENDING_MAX; i++) {
        struct pending *pending = &wrap->pending[i];
        if (json_equal(pending->id, id)) {
            expect_stop(pending);
            wrap_agent_send(wrap,
                            jsonrpc_notification("$/cancel_request",
                                                 json_pack("{s:I}", "requestId", pending->number)));
        }
    }
}

void wrap_editor_take(struct wrap *wrap, const struct jsonrpc_message *message) {
    json_t *session = json_object_get(message->body, "sessionId");

    if (message->kind == JSONRPC_REQUEST) {
        take_request(wrap, message);
    } else if (strcmp(message->method, "$/cancel_request") == 0) {
        cancel_request(wrap, json_object_get(message->body, "requestId"));
    } else if (strcmp(message->method, "session/cancel") == 0 && wrap->agent && session) {
        cancel_session(wrap, session);
    }
}

const char *wrap_editor_folder(const struct wrap *wrap, const json_t *params) {
    const char *folder = json_get_text(wrap->folders, json_get_text(params, "sessionId"));

    return *folder ? folder : wrap->places.project->inside;
}

static void note_folder(struct wrap *wrap, const struct pending *pending, const json_t *result) {
    const json_t *made = json_object_get(result, "sessionId");
    const char *session = json_string_value(made ? made : pending->session);

    if (session && pending->cwd && strlen(session) <= SESSION_ID_BYTES_MAX &&
        json_object_size(wrap->folders) < FOLDERS_MAX) {
        json_object_set(wrap->folders, session, pending->cwd);
    }
}

/* Editors have taken ways to log in from an error's data, so that becomes text. */
static json_t *sift_error(const struct wrap *wrap, json_t *id, const json_t *error) {
    json_int_t code = json_integer_value(json_object_get(error, "code"));
    const json_t *data = json_object_get(error, "data");
    SCOPED(buf) struct buf text = BUF_INIT(ERROR_BYTES_MAX);

    buf_add(&text, utf8_head(json_get_span(error, "message"), ERROR_BYTES_MAX / 2));
    if (data && !json_is_null(data) && buf_add_text(&text, ": ")) {
        json_write(&text, data);
    }
    return error_of(wrap, id, code != 0 && code == (int)code ? (int)code : JSONRPC_INTERNAL_ERROR,
                    buf_text(&text));
}

static json_t *sift_result(struct wrap *wrap, const struct pending *pending, json_t *given) {
    const struct passage *passage = pending->passage;
    struct sieve sieve = {&wrap->places, wrap->places.project->inside};
    SCOPED(json) json_t *nothing = json_object();
    SCOPED(json)
    json_t *result = sieve_object(&sieve, passage->result, json_is_null(given) ? nothing : given);
    struct err e;

    if (!result) {
        err_set(&e, -EPROTO, "the agent's answer to %s has no proper \"%s\"", passage->method,
                sieve.misfit ? sieve.misfit : "result");
    } else if (passage->result == shape_initialized &&
               json_get_count(result, "protocolVersion") != 1) {
        err_set(&e, -EPROTO, "the agent does not speak version 1 of ACP, as hutch does");
    } else {
        note_folder(wrap, pending, result);
        return jsonrpc_result(pending->id, json_take(&result));
    }
    return error_of(wrap, pending->id, JSONRPC_INTERNAL_ERROR, e.msg);
}

void wrap_editor_answer(struct wrap *wrap, const struct jsonrpc_message *reply) {
    json_int_t number = json_integer_value(json_object_get(reply->whole, "id"));
    struct pending *pending = number > 0 ? find_pending(wrap, number) : NULL;

    if (!pending) {
        return;
    }
    wrap_turn_catch_up(wrap);
    conclude(wrap, pending,
             reply->kind == JSONRPC_ERROR ? sift_error(wrap, pending->id, reply->body)
                                          : sift_result(wrap, pending, reply->body));
}

static void deal_with_overdue(struct wrap *wrap, struct pending *pending) {
    struct err e;

    if (pending->state == PENDING_WORKING) {
        notify(&wrap->bare.notifier, NOTICE_INFO, "the time limit was reached; raise --timeout");
        cancel_session(wrap, pending->session);
        pending->state = PENDING_TIMED_OUT;
    } else if (pending->state == PENDING_TIMED_OUT) {
        err_set(&e, -ETIMEDOUT, "the agent was stopped, since it went on past --timeout");
        wrap_fail(wrap, status_exit_code(STATUS_TIMEOUT, 0), &e);
    } else {
        notify(&wrap->bare.notifier, NOTICE_INFO,
               "the agent has not stopped within %d s, and may still be working. To end it, end "
               "hutch",
               STOP_PATIENCE_S);
        conclude(wrap, pending,
                 jsonrpc_result(pending->id, json_pack("{s:s}", "stopReason", "cancelled")));
    }
}

int64_t wrap_editor_keep_time(struct wrap *wrap) {
    int64_t next_ms = CLOCK_NEVER;

    for (size_t i = 0; i < WRAP_PENDING_MAX; i++) {
        struct pending *pending = &wrap->pending[i];
        if (is_prompt(pending) && clock_now_ms() >= pending->due_ms) {
            deal_with_overdue(wrap, pending);
        }
        next_ms = is_prompt(pending) ? MIN(next_ms, pending->due_ms) : next_ms;
    }
    return next_ms;
}

void wrap_editor_abandon(struct wrap *wrap) {
    struct span tail = echo_end(&wrap->stderr_echo);
    SCOPED(mem)
    char *why = xasprintf("%s%s%.*s", wrap->failure.msg, tail.len > 0 ? ". Its output ends:\n" : "",
                          SPAN_ARG(tail));
    struct jsonrpc_message unread;

    for (size_t i = 0; i < WRAP_PENDING_MAX; i++) {
        struct pending *pending = &wrap->pending[i];
        if (pending->passage) {
            conclude(wrap, pending, error_of(wrap, pending->id, JSONRPC_INTERNAL_ERROR, why));
        }
    }
    for (size_t i = 0; i < WRAP_PENDING_MAX && wrap_inbox_take(&wrap->inbox, &unread); i++) {
        if (unread.kind == JSONRPC_REQUEST) {
            endpoint_send(wrap->inbox.endpoint,
                          jsonrpc_error(unread.id, JSONRPC_INTERNAL_ERROR, why));
        }
        jsonrpc_message_drop(&unread);
    }
}
