/*
 * What a wrapped agent asks of its client. Files and terminals are served in the sandbox. Updates
 * and permission requests go through the sieve to the editor, and nothing else goes there at all.
 */
#include "core/mem.h"
#include "front/acp/wrap/private.h"
#include "sandbox/files.h"

#define ID_BYTES_MAX 256
#define READ_BYTES_MAX (8 * MIB)
#define FILE_PATIENCE_MS 30000
#define QUESTION_BYTES_MAX (4 * MIB)
#define WAITERS_MAX 16
#define DISPLAY_INTERVAL_MS 250

/* A service returns 0 and a result, which is NULL if it is to come later. */
struct service {
    struct wrap *wrap;
    json_t *id, *params;
    struct wrap_terminal *terminal;
    json_t *result;
};

/* Takes `result`. */
static void reply(struct wrap *wrap, json_t *id, json_t *result) {
    if (!wrap_agent_send(wrap, jsonrpc_result(id, result))) {
        wrap_agent_send(wrap, jsonrpc_error(id, JSONRPC_INTERNAL_ERROR, "the answer is too large"));
    }
}

static json_t *sift(struct wrap *wrap, const struct field *shape, json_t *params, struct err *e) {
    struct sieve sieve = {&wrap->places, wrap_editor_folder(wrap, params), &wrap->terminals};
    json_t *sifted = sieve_object(&sieve, shape, params);

    if (!sifted) {
        err_set(e, -EINVAL, "there is no proper \"%s\"", sieve.misfit ? sieve.misfit : "params");
    }
    return sifted;
}

static bool pass_update(struct wrap *wrap, json_t *params) {
    struct err e;
    json_t *sifted = sift(wrap, shape_update, params, &e);

    if (!sifted) {
        notify(&wrap->bare.notifier, NOTICE_DETAIL, "an update was left out: %s", e.msg);
        return false;
    }
    return endpoint_send(wrap->inbox.endpoint, jsonrpc_notification("session/update", sifted));
}

/* Files. */

struct excerpt {
    uint64_t lines_to_skip, lines_left;
    struct buf text;
};

static int add_lines(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct excerpt *excerpt = context;

    (void)is_stderr;
    while (bytes.len > 0 && excerpt->lines_left > 0) {
        const char *newline = memchr(bytes.ptr, '\n', bytes.len);
        struct span line =
            span_shift(&bytes, newline ? (size_t)(newline - bytes.ptr) + 1 : SIZE_MAX);
        bool is_wanted = excerpt->lines_to_skip == 0;

        if (is_wanted && !buf_add(&excerpt->text, line)) {
            return err_set(e, -EFBIG, "that is over %zu MiB; ask for less, by line and limit",
                           READ_BYTES_MAX / MIB);
        }
        *(is_wanted ? &excerpt->lines_left : &excerpt->lines_to_skip) -= newline != NULL;
    }
    return excerpt->lines_left > 0 ? 0 : err_set(e, -EALREADY, "no more is wanted");
}

static char *path_of(const struct service *service, struct err *e) {
    char *path = places_absolute(wrap_editor_folder(service->wrap, service->params),
                                 json_get_span(service->params, "path"));

    if (!path) {
        err_set(e, -EINVAL, "\"path\" must be a path");
    }
    return path;
}

static struct cancel file_patience(const struct wrap *wrap) {
    return (struct cancel){wrap->inbox.ended.fd, clock_deadline_ms(FILE_PATIENCE_MS)};
}

static int read_file(struct service *service, struct err *e) {
    const json_t *params = service->params;
    struct cancel cancel = file_patience(service->wrap);
    SCOPED(mem) char *path = path_of(service, e);
    struct excerpt excerpt = {
        MAX(json_get_count(params, "line"), 1) - 1,
        json_is_number(json_object_get(params, "limit")) ? json_get_count(params, "limit")
                                                         : UINT64_MAX,
        BUF_INIT(READ_BYTES_MAX),
    };

    int r = path ? sandbox_read(service->wrap->bare.sandbox, path,
                                (struct output){add_lines, &excerpt}, &cancel, e)
                 : e->code;
    if (r == 0 || r == -EALREADY) {
        service->result = json_pack("{s:o}", "content", json_text(buf_span(&excerpt.text)));
    }
    buf_drop(&excerpt.text);
    return service->result ? 0 : r;
}

static int write_file(struct service *service, struct err *e) {
    struct cancel cancel = file_patience(service->wrap);
    SCOPED(mem) char *path = path_of(service, e);

    if (!json_is_string(json_object_get(service->params, "content"))) {
        return err_set(e, -EINVAL, "\"content\" must be text");
    }
    if (!path || sandbox_write(service->wrap->bare.sandbox, path,
                               json_get_span(service->params, "content"), &cancel, e) < 0) {
        return e->code;
    }
    service->result = json_object();
    return 0;
}

/* Terminals. */

static void answer_waiters(struct wrap *wrap, struct wrap_terminal *terminal) {
    for (size_t i = 0; i < json_array_size(terminal->waiters); i++) {
        reply(wrap, json_array_get(terminal->waiters, i), wrap_terminal_exit(terminal));
    }
    json_array_clear(terminal->waiters);
}

static void show(struct wrap *wrap, struct wrap_terminal *terminal) {
    if (terminal->has_news && terminal->display) {
        terminal->has_news = false;
        pass_update(wrap, terminal->display);
    }
}

int64_t wrap_serve_terminals(struct wrap *wrap) {
    bool is_due = clock_now_ms() >= wrap->display_ms, has_more = false;

    for (size_t i = 0; i < TERMINALS_MAX; i++) {
        struct wrap_terminal *terminal = &wrap->terminals.items[i];
        if (is_due || !terminal->program) {
            show(wrap, terminal);
        }
        if (!terminal->program) {
            answer_waiters(wrap, terminal);
        }
        has_more |= terminal->has_news && terminal->display;
    }
    wrap->display_ms = is_due ? clock_deadline_ms(DISPLAY_INTERVAL_MS) : wrap->display_ms;
    return has_more ? wrap->display_ms : CLOCK_NEVER;
}

static int create_terminal(struct service *service, struct err *e) {
    struct wrap *wrap = service->wrap;

    if (wrap_terminals_create(&wrap->terminals, wrap->bare.sandbox,
                              wrap_editor_folder(wrap, service->params), service->params,
                              &service->terminal, e) < 0) {
        return e->code;
    }
    service->result = json_pack("{s:s}", "terminalId", service->terminal->id);
    return 0;
}

static int read_terminal(struct service *service, struct err *e) {
    (void)e;
    service->result = wrap_terminal_output(service->terminal);
    return 0;
}

static int await_terminal(struct service *service, struct err *e) {
    if (json_array_size(service->terminal->waiters) == WAITERS_MAX) {
        return err_set(e, -EBUSY, "%d requests await that terminal already", WAITERS_MAX);
    }
    json_array_append(service->terminal->waiters, service->id);
    return 0;
}

static int kill_terminal(struct service *service, struct err *e) {
    (void)e;
    wrap_terminal_kill(service->terminal);
    service->result = json_object();
    return 0;
}

static int release_terminal(struct service *service, struct err *e) {
    (void)e;
    wrap_terminal_release(service->terminal);
    show(service->wrap, service->terminal);
    answer_waiters(service->wrap, service->terminal);
    service->result = json_object();
    return 0;
}

/* Questions. */

static int ask_permission(struct service *service, struct err *e) {
    struct wrap *wrap = service->wrap;
    struct wrap_errand *question = wrap->questions;

    while (question->is_out) {
        if (++question == wrap->questions + WRAP_QUESTIONS_MAX) {
            return err_set(e, -EBUSY, "%d questions are open already", WRAP_QUESTIONS_MAX);
        }
    }
    SCOPED(json) json_t *params = sift(wrap, shape_permission, service->params, e);
    if (!params) {
        return e->code;
    }
    if (json_dumpb(params, NULL, 0, JSON_COMPACT) > QUESTION_BYTES_MAX) {
        return err_set(e, -EINVAL, "a question may be %zu MiB at most", QUESTION_BYTES_MAX / MIB);
    }
    wrap_terminals_follow(&wrap->terminals, service->params,
                          json_object_get(service->params, "toolCall"));
    return wrap_errand_ask(question, wrap->inbox.endpoint, service->id, params, e);
}

void wrap_serve_answer(struct wrap *wrap, struct wrap_errand *question) {
    wrap_errand_finish(question);
    const json_t *outcome =
        question->answer < 0 ? NULL : json_object_get(question->reply, "outcome");
    json_t *chosen = json_object_get(outcome, "optionId");

    if (question->answer == CANCEL_INTERRUPTED) {
        wrap_agent_send(wrap, jsonrpc_error(question->id, ACP_CANCELLED, "it was withdrawn"));
    } else if (span_is(json_get_span(outcome, "outcome"), "selected") && json_is_string(chosen)) {
        reply(wrap, question->id,
              json_pack("{s:{s:s, s:O}}", "outcome", "outcome", "selected", "optionId", chosen));
    } else {
        reply(wrap, question->id, json_pack("{s:{s:s}}", "outcome", "outcome", "cancelled"));
    }
    wrap_errand_drop(question);
}

static void withdraw(struct wrap *wrap, const json_t *id) {
    for (size_t i = 0; i < WRAP_QUESTIONS_MAX; i++) {
        if (json_equal(wrap->questions[i].id, id)) {
            wrap_errand_withdraw(&wrap->questions[i]);
        }
    }
}

static const struct {
    const char *method;
    int (*serve)(struct service *service, struct err *e);
    bool names_terminal;
} services[] = {
    {"session/request_permission", ask_permission},
    {"fs/read_text_file", read_file},
    {"fs/write_text_file", write_file},
    {"terminal/create", create_terminal},
    {"terminal/output", read_terminal, true},
    {"terminal/wait_for_exit", await_terminal, true},
    {"terminal/kill", kill_terminal, true},
    {"terminal/release", release_terminal, true},
};

static int serve(struct service *service, const char *method, struct err *e) {
    for (size_t i = 0; i < COUNT(services); i++) {
        if (strcmp(services[i].method, method) != 0) {
            continue;
        }
        service->terminal = wrap_terminals_find(&service->wrap->terminals, service->params);
        if (services[i].names_terminal && (!service->terminal || service->terminal->is_released)) {
            return err_set(e, -ENOENT, "there is no such terminal");
        }
        return services[i].serve(service, e);
    }
    return err_set(e, -ENOSYS, "hutch lets no such method out of its sandbox");
}

static void take_request(struct wrap *wrap, const struct jsonrpc_message *request) {
    struct service service = {wrap, request->id, request->body};
    struct err e;

    if (!json_is_integer(service.id) &&
        !(json_is_string(service.id) && json_string_length(service.id) <= ID_BYTES_MAX)) {
        wrap_agent_send(wrap, jsonrpc_error(NULL, JSONRPC_INVALID_REQUEST,
                                            "an id must be a whole number or a short text"));
    } else if (serve(&service, request->method, &e) < 0) {
        int code = e.code == -ENOSYS   ? JSONRPC_NO_METHOD
                   : e.code == -EINVAL ? JSONRPC_INVALID_PARAMS
                   : e.code == -ENOENT ? ACP_NOT_FOUND
                                       : JSONRPC_INTERNAL_ERROR;
        wrap_agent_send(wrap, jsonrpc_error(service.id, code, e.msg));
    } else if (service.result) {
        reply(wrap, service.id, service.result);
    }
}

void wrap_serve(struct wrap *wrap, const struct jsonrpc_message *message) {
    json_t *params = message->body;

    if (message->kind == JSONRPC_REQUEST) {
        take_request(wrap, message);
    } else if (strcmp(message->method, "$/cancel_request") == 0) {
        withdraw(wrap, json_object_get(params, "requestId"));
    } else if (strcmp(message->method, "session/update") == 0 && pass_update(wrap, params)) {
        wrap_terminals_follow(&wrap->terminals, params, json_object_get(params, "update"));
    }
}
