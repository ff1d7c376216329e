#include "front/acp/wrap/wrap.h"

#include "base/signals.h"
#include "front/acp/wrap/private.h"
#include "front/passthrough.h"

/* What the loop waits for. */
enum {
    AT_END,
    AT_EDITOR,
    AT_AGENT,
    AT_VIGIL,
    AT_NETWORK_QUESTION,
    AT_QUESTIONS,
    AT_TERMINALS = AT_QUESTIONS + WRAP_QUESTIONS_MAX,
    AT_LIMIT = AT_TERMINALS + TERMINALS_MAX,
};

int wrap_check_flags(const struct flags *flags, struct err *e) {
    const unsigned obeyed = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_TIME | OPTIONS_GENERAL;

    for (size_t i = 0; i < flags->count; i++) {
        const struct option *option = flags->items[i].option;
        if (!(option->groups & obeyed)) {
            return err_set(e, -EINVAL,
                           "--%s is for hutch's own agent. Leave it out, or put an option of the "
                           "wrapped agent's after its command",
                           option->name);
        }
    }
    return 0;
}

void wrap_fail(struct wrap *wrap, int exit_code, const struct err *why) {
    if (wrap->failure.code == 0) {
        wrap->failure = *why;
        wrap->exit_code = exit_code;
    }
}

static void wrap_drop(struct wrap *wrap) {
    wrap_inbox_drop(&wrap->inbox);
    bare_drop(&wrap->bare);
    places_drop(&wrap->places);
    jsonrpc_reader_drop(&wrap->lines);
    echo_drop(&wrap->stderr_echo);
    json_decref(wrap->folders);
    strv_drop(&wrap->turn.notes);
}

static int fd_of_program(const struct program *program) {
    return program && !program->ended ? program_fd(program) : -1;
}

static int fd_of_errand(const struct wrap_errand *errand) {
    return errand->is_out ? errand->done : -1;
}

static void list_descriptors(const struct wrap *wrap, struct pollfd polled[AT_LIMIT]) {
    const struct turn *turn = &wrap->turn;
    bool is_watching = turn->session && !turn->vigil.request.ended;

    polled[AT_END].fd = wrap->inbox.ended.fd;
    polled[AT_EDITOR].fd = wrap->inbox.queue[0];
    polled[AT_AGENT].fd = fd_of_program(wrap->agent);
    polled[AT_VIGIL].fd = is_watching ? turn->vigil.request.channel.fd : -1;
    polled[AT_NETWORK_QUESTION].fd = fd_of_errand(&turn->question);
    for (size_t i = 0; i < WRAP_QUESTIONS_MAX; i++) {
        polled[AT_QUESTIONS + i].fd = fd_of_errand(&wrap->questions[i]);
    }
    for (size_t i = 0; i < TERMINALS_MAX; i++) {
        polled[AT_TERMINALS + i].fd = fd_of_program(wrap->terminals.items[i].program);
    }
    for (size_t i = 0; i < AT_LIMIT; i++) {
        polled[i].events = POLLIN;
    }
}

/* Messages come last, since they can close and replace the other descriptors. */
static void attend(struct wrap *wrap, const struct pollfd polled[AT_LIMIT]) {
    SCOPED(jsonrpc_message) struct jsonrpc_message message = {0};

    for (size_t i = 0; i < TERMINALS_MAX; i++) {
        if (polled[AT_TERMINALS + i].revents) {
            wrap_terminal_receive(&wrap->terminals.items[i]);
        }
    }
    for (size_t i = 0; i < WRAP_QUESTIONS_MAX; i++) {
        if (polled[AT_QUESTIONS + i].revents) {
            wrap_serve_answer(wrap, &wrap->questions[i]);
        }
    }
    if (polled[AT_VIGIL].revents) {
        wrap_turn_hear(wrap);
    }
    if (polled[AT_NETWORK_QUESTION].revents) {
        wrap_turn_answer(wrap);
    }
    if (polled[AT_AGENT].revents || wrap_agent_is_ready(wrap)) {
        wrap_agent_step(wrap);
    }
    if (polled[AT_EDITOR].revents && wrap->failure.code == 0 &&
        wrap_inbox_take(&wrap->inbox, &message)) {
        wrap_editor_take(wrap, &message);
    }
}

static void relay(struct wrap *wrap) {
    for (;;) {
        struct pollfd polled[AT_LIMIT] = {0};
        int64_t due_ms = wrap_editor_keep_time(wrap);
        int64_t display_ms = wrap_serve_terminals(wrap);

        if (wrap->failure.code < 0) {
            return;
        }
        list_descriptors(wrap, polled);
        poll(polled, AT_LIMIT,
             wrap_agent_is_ready(wrap) ? 0 : clock_poll_timeout(MIN(due_ms, display_ms)));
        if (polled[AT_END].revents) {
            return;
        }
        attend(wrap, polled);
    }
}

static void report(struct wrap *wrap, const struct err *why) {
    notify(&wrap->bare.notifier, NOTICE_INFO, "%s", why->msg);
}

/* The work is saved before the editor hears of a failure, since it may then kill us. A failure to
 * save it outweighs any other. */
static int finish(struct wrap *wrap) {
    bool is_left = cancel_check(&wrap->inbox.ended, &(struct err){0}) < 0;
    int signal_number = signals_take(wrap->inbox.signalled.fd);
    int code = signal_number ? 128 + signal_number : is_left ? 0 : wrap->exit_code;
    struct err e;

    err_set(&e, CANCEL_INTERRUPTED, "the agent was stopped, since %s",
            signal_number ? "hutch got a signal" : "the editor has left");
    wrap_fail(wrap, code, &e);
    for (size_t i = 0; i < WRAP_QUESTIONS_MAX; i++) {
        wrap_errand_drop(&wrap->questions[i]);
    }
    wrap_terminals_drop(&wrap->terminals);
    wrap_agent_stop(wrap);
    if (wrap_turn_end(wrap, &e) < 0 ||
        (wrap->bare.sandbox &&
         checkpoints_finish(&wrap->bare.checkpoints, &wrap->inbox.signalled, &e) < 0)) {
        report(wrap, &e);
        code = PASSTHROUGH_OWN_FAILURE;
    }
    wrap_editor_abandon(wrap);
    if (!cancel_is_cause(wrap->failure.code)) {
        report(wrap, &wrap->failure);
    }
    return code;
}

int wrap_run(const struct settings *settings, const struct strv *argv) {
    SCOPED(wrap)
    struct wrap wrap = {
        settings,
        argv,
        console_open(settings->verbose),
        .places.project = &wrap.bare.project,
        .lines = JSONRPC_READER_INIT(ENDPOINT_LINE_MAX),
        .stderr_echo = echo_begin(&wrap.bare.notifier),
        .folders = json_object(),
    };
    struct err e;

    if (bare_prepare(&wrap.bare, settings, wrap_turn_notifier(&wrap), wrap_turn_observer(&wrap),
                     &e) < 0) {
        console_error(&wrap.console, e.msg);
        return status_exit_code(STATUS_USAGE_ERROR, 0);
    }
    if (settings->dry_run) {
        return 0;
    }
    if (wrap_inbox_open(&wrap.inbox, &e) < 0) {
        console_error(&wrap.console, e.msg);
        return PASSTHROUGH_OWN_FAILURE;
    }
    wrap.refusals.hindrance = wrap.bare.project.network.hindrance;
    relay(&wrap);
    return finish(&wrap);
}
