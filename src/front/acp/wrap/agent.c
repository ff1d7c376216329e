/*
 * The wrapped agent's process, and the lines that go to it and come from it.
 */
#include <signal.h>

#include "core/utf8.h"
#include "front/acp/wrap/private.h"
#include "front/passthrough.h"
#include "session/setup.h"

#define EXIT_GRACE_MS 500
#define LINES_AT_ONCE 32 /* and then the editor has a turn */
#define STRAY_BYTES_SHOWN 200

/* With more than this waiting for it, the agent's own requests wait too. */
#define CONGESTION_BYTES (8 * MIB)

static int take_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct wrap *wrap = context;

    if (is_stderr) {
        echo_feed(&wrap->stderr_echo, bytes);
        return 0;
    }
    wrap->has_lines = true;
    return buf_add(&wrap->lines.pending, bytes)
               ? 0
               : err_set(e, -ENOBUFS, "it keeps writing, and does not read its input");
}

static void warn(struct wrap *wrap) {
    const struct notifier *notifier = &wrap->bare.notifier;
    struct err why;

    for (size_t i = 0; i < wrap->argv->count; i++) {
        if (network_check_kept_out(&wrap->bare.project.spec.gate, "the command",
                                   wrap->argv->items[i], &why) < 0) {
            notify(notifier, NOTICE_INFO, "%s", why.msg);
        }
    }
    if (wrap->settings->ask.count > 0) {
        notify(notifier, NOTICE_INFO,
               "the setting `ask` does not bind this agent, which asks as it sees fit");
    }
}

int wrap_agent_start(struct wrap *wrap, struct err *e) {
    if (bare_start(&wrap->bare, CHECKPOINTS_NEW, &wrap->inbox.ended, e) < 0) {
        wrap_fail(wrap, status_exit_code(setup_status(e->code), 0), e);
        return e->code;
    }
    const struct sandbox *sandbox = wrap->bare.sandbox;
    struct exec_request request = {*wrap->argv, .cwd = sandbox->guest.workspace,
                                   .env = sandbox->guest.env};

    if (program_start(sandbox, request, (struct output){take_output, wrap}, &wrap->agent, e) < 0) {
        wrap_fail(wrap, PASSTHROUGH_OWN_FAILURE, e);
        return e->code;
    }
    warn(wrap);
    return 0;
}

static void await_end(struct wrap *wrap, int64_t ms) {
    int64_t deadline_ms = clock_deadline_ms(ms);

    while (!wrap->agent->ended && clock_now_ms() < deadline_ms) {
        jsonrpc_reader_drop(&wrap->lines);
        program_wait(wrap->agent, deadline_ms, NULL, &(struct err){0});
    }
}

/* It gets a moment to store its sessions, which a workspace keeps. */
void wrap_agent_stop(struct wrap *wrap) {
    if (!wrap->agent) {
        return;
    }
    program_close_input(wrap->agent);
    await_end(wrap, EXIT_GRACE_MS);
    if (!wrap->agent->ended) {
        program_signal(wrap->agent, SIGTERM, EXIT_GRACE_MS);
        await_end(wrap, 2 * (int64_t)EXIT_GRACE_MS);
    }
    echo_end(&wrap->stderr_echo);
    program_free(wrap->agent);
    wrap->agent = NULL;
}

bool wrap_agent_send(struct wrap *wrap, json_t *message) {
    SCOPED(buf) struct buf line = BUF_INIT(buf_room(&wrap->agent->input));

    return jsonrpc_write(&line, message) && program_queue(wrap->agent, buf_span(&line));
}

bool wrap_agent_is_ready(const struct wrap *wrap) {
    const struct program *agent = wrap->agent;

    return agent && (agent->ended || (wrap->has_lines && agent->input.len <= CONGESTION_BYTES));
}

static void take_line(struct wrap *wrap, const struct jsonrpc_message *message) {
    if (message->kind == JSONRPC_REQUEST || message->kind == JSONRPC_NOTIFICATION) {
        wrap_serve(wrap, message);
        return;
    }
    if (message->kind == JSONRPC_NOT_JSON || message->kind == JSONRPC_NOT_MESSAGE) {
        notify(&wrap->bare.notifier, NOTICE_OUTPUT, "(no message) %.*s",
               SPAN_ARG(utf8_head(message->line, STRAY_BYTES_SHOWN)));
    }
    if (json_is_array(message->whole)) {
        wrap_agent_send(wrap, jsonrpc_error(NULL, JSONRPC_INVALID_REQUEST, "ACP has no batches"));
    } else if (!json_object_get(message->whole, "method")) {
        wrap_editor_answer(wrap, message);
    }
}

static void take_lines(struct wrap *wrap) {
    struct err e;

    for (int i = 0; i < LINES_AT_ONCE && wrap->has_lines && wrap_agent_is_ready(wrap); i++) {
        SCOPED(jsonrpc_message) struct jsonrpc_message message = {0};
        int r = jsonrpc_next(&wrap->lines, &message, &e);

        wrap->has_lines = r > 0;
        if (r > 0) {
            take_line(wrap, &message);
        } else if (r < 0) {
            err_wrap(&e, "the agent was stopped");
            wrap_fail(wrap, PASSTHROUGH_OWN_FAILURE, &e);
        }
    }
}

static void explain_end(struct wrap *wrap) {
    const struct program *agent = wrap->agent;
    struct err e = agent->failure;
    int code = e.code < 0 ? passthrough_failure_status(e.code) : (int)(agent->reply.status & 0xff);

    if (e.code == 0) {
        err_set(&e, -ECHILD, "the agent has exited with status %d%s%.200s", code,
                *agent->reply.exhausted ? "; " : "", agent->reply.exhausted);
    } else if (e.code == -ENOENT) {
        err_set(&e, e.code,
                "the sandbox has no program \"%.300s\". Put the agent there with --image, --setup "
                "or --volume",
                *wrap->argv->items);
    } else {
        err_wrap(&e, "the agent cannot run");
    }
    wrap_turn_catch_up(wrap);
    wrap_fail(wrap, code, &e);
}

/* No more is received while lines are waiting, so an agent that floods is held to our pace. */
void wrap_agent_step(struct wrap *wrap) {
    struct program *agent = wrap->agent;

    if (!wrap_agent_is_ready(wrap)) {
        program_wait(agent, 0, NULL, &(struct err){0});
    }
    if (agent->failure.code == 0) {
        take_lines(wrap);
    }
    if (agent->failure.code < 0 || (agent->ended && !wrap->has_lines)) {
        explain_end(wrap);
    }
}
