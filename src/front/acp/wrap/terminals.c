#include "front/acp/wrap/terminals.h"

#include <inttypes.h>
#include <signal.h>

#include "base/text.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "front/acp/params.h"
#include "front/acp/places.h"
#include "front/passthrough.h"

#define KILL_GRACE_MS 1000
#define VARIABLES_MAX 1000
#define DISPLAY_BYTES_MAX (64 * KIB)
#define SHELL_CHARACTERS " \t\n|&;<>()$`\\\"'*?"

static void terminal_drop(struct wrap_terminal *terminal) {
    program_free(terminal->program);
    buf_drop(&terminal->output);
    json_decref(terminal->waiters);
    json_decref(terminal->display);
    *terminal = (struct wrap_terminal){0};
}

void wrap_terminals_drop(struct wrap_terminals *terminals) {
    for (size_t i = 0; i < TERMINALS_MAX; i++) {
        terminal_drop(&terminals->items[i]);
    }
}

static int keep_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct wrap_terminal *terminal = context;
    struct buf *output = &terminal->output;

    (void)is_stderr, (void)e;
    buf_add(output, bytes);
    size_t excess = output->len - utf8_tail(buf_span(output), terminal->output_max).len;
    buf_consume(output, excess);
    terminal->is_truncated |= excess > 0;
    terminal->has_news = true;
    return 0;
}

/* Editors give the command to a shell, so many agents send a whole line with no arguments. */
static int read_argv(const json_t *params, const char *shell, struct strv *argv, struct err *e) {
    const char *command = params_string(json_object_get(params, "command"));
    const json_t *args = json_object_get(params, "args");

    if (!command || !*command || (args && !json_is_null(args) && !json_is_array(args))) {
        return err_set(e, -EINVAL, "\"command\" must be text, and \"args\" a list");
    }
    if (json_array_size(args) == 0 && *shell && strpbrk(command, SHELL_CHARACTERS)) {
        strv_add(argv, shell);
        strv_add(argv, "-c");
    }
    strv_add(argv, command);
    for (size_t i = 0; i < json_array_size(args); i++) {
        const char *arg = params_string(json_array_get(args, i));
        if (!arg) {
            return err_set(e, -EINVAL, "each of \"args\" must be text with no NUL");
        }
        strv_add(argv, arg);
    }
    return 0;
}

static int read_env(const json_t *variables, struct strv *env, struct err *e) {
    if (json_array_size(variables) > VARIABLES_MAX) {
        return err_set(e, -EINVAL, "\"env\" may have %d variables at most", VARIABLES_MAX);
    }
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *name = params_string(json_object_get(json_array_get(variables, i), "name"));
        const char *value = params_string(json_object_get(json_array_get(variables, i), "value"));
        if (!name || !value || !*name || strchr(name, '=')) {
            return err_set(e, -EINVAL, "each of \"env\" must have a variable's name and value");
        }
        strv_setenv(env, name, value);
    }
    return 0;
}

/* One that was never used, or else the oldest that has been released. */
static struct wrap_terminal *find_place(struct wrap_terminals *terminals) {
    struct wrap_terminal *best = NULL;

    for (size_t i = 0; i < TERMINALS_MAX; i++) {
        struct wrap_terminal *each = &terminals->items[i];
        if ((each->serial == 0 || each->is_released) && (!best || each->serial < best->serial)) {
            best = each;
        }
    }
    return best;
}

static void renew(struct wrap_terminal *terminal, uint64_t serial, const json_t *limit) {
    bool has_limit = json_is_integer(limit) && json_integer_value(limit) >= 0;

    terminal_drop(terminal);
    snprintf(terminal->id, sizeof terminal->id, "terminal-%" PRIu64, serial);
    terminal->serial = serial;
    terminal->output_max = has_limit ? MIN((size_t)json_integer_value(limit), TERMINAL_OUTPUT_MAX)
                                     : TERMINAL_OUTPUT_MAX;
    terminal->output = BUF_INIT(terminal->output_max + FRAME_BODY_MAX);
    terminal->waiters = json_array();
}

int wrap_terminals_create(struct wrap_terminals *terminals, const struct sandbox *sandbox,
                          const char *cwd, const json_t *params, struct wrap_terminal **out,
                          struct err *e) {
    struct wrap_terminal *terminal = find_place(terminals);
    struct span given = json_get_span(params, "cwd");
    SCOPED(mem) char *folder = places_absolute(cwd, given.len > 0 ? given : span_of("."));
    SCOPED(strv) struct strv argv = {0};
    SCOPED(strv) struct strv env = {0};

    if (!terminal) {
        return err_set(e, -EMFILE, "there are %d terminals already; release one", TERMINALS_MAX);
    }
    if (!folder) {
        return err_set(e, -EINVAL, "\"cwd\" must be a path");
    }
    strv_add_all(&env, &sandbox->guest.env);
    if (read_argv(params, sandbox->guest.shell, &argv, e) < 0 ||
        read_env(json_object_get(params, "env"), &env, e) < 0) {
        return e->code;
    }
    renew(terminal, ++terminals->made, json_object_get(params, "outputByteLimit"));
    struct exec_request request = {.argv = argv, .cwd = folder, .env = env, .merge_stderr = true};
    if (program_start(sandbox, request, (struct output){keep_output, terminal}, &terminal->program,
                      e) < 0) {
        terminal_drop(terminal);
        return e->code;
    }
    program_close_input(terminal->program);
    *out = terminal;
    return 0;
}

struct wrap_terminal *wrap_terminals_find(struct wrap_terminals *terminals, const json_t *object) {
    for (size_t i = 0; i < TERMINALS_MAX; i++) {
        struct wrap_terminal *each = &terminals->items[i];
        if (each->serial > 0 && span_is(json_get_span(object, "terminalId"), each->id)) {
            return each;
        }
    }
    return NULL;
}

static json_t *display_of(const json_t *params, json_t *call) {
    SCOPED(json)
    json_t *display =
        json_pack("{s:O, s:{s:s, s:O, s:O}}", "sessionId", json_object_get(params, "sessionId"),
                  "update", "sessionUpdate", "tool_call_update", "toolCallId",
                  json_object_get(call, "toolCallId"), "content", json_object_get(call, "content"));

    return json_dumpb(display, NULL, 0, JSON_COMPACT) <= DISPLAY_BYTES_MAX ? json_take(&display)
                                                                           : NULL;
}

/* New content replaces all that the call had. */
void wrap_terminals_follow(struct wrap_terminals *terminals, const json_t *params, json_t *call) {
    const json_t *content = json_object_get(call, "content");

    if (terminals->made == 0 || !json_is_array(content)) {
        return;
    }
    for (size_t i = 0; i < TERMINALS_MAX; i++) {
        json_t **display = &terminals->items[i].display;
        const json_t *shown = json_object_get(*display, "update");
        if (json_equal(json_object_get(shown, "toolCallId"), json_object_get(call, "toolCallId")) &&
            json_equal(json_object_get(*display, "sessionId"),
                       json_object_get(params, "sessionId"))) {
            json_decref(json_take(display));
        }
    }
    SCOPED(json) json_t *display = display_of(params, call);
    for (size_t i = 0; display && i < json_array_size(content); i++) {
        struct wrap_terminal *terminal = wrap_terminals_find(terminals, json_array_get(content, i));
        if (terminal) {
            json_decref(terminal->display);
            terminal->display = json_incref(display);
            terminal->has_news = false;
        }
    }
}

static void end(struct wrap_terminal *terminal, uint32_t status, const char *why) {
    if (*why) {
        SCOPED(mem) char *line = xasprintf("hutch: %.1000s\n", why);
        keep_output(terminal, true, span_of(line), NULL);
    }
    terminal->status = status;
    terminal->has_news = true;
    program_free(mem_take(&terminal->program));
}

void wrap_terminal_receive(struct wrap_terminal *terminal) {
    const struct program *program = terminal->program;
    struct err e;

    if (program_wait(terminal->program, 0, NULL, &e) < 0) {
        end(terminal, (uint32_t)passthrough_failure_status(e.code), e.msg);
    } else if (program->ended) {
        end(terminal, program->reply.status, program->reply.exhausted);
    }
}

void wrap_terminal_kill(struct wrap_terminal *terminal) {
    if (terminal->program && !terminal->is_killed) {
        terminal->is_killed = true;
        program_signal(terminal->program, SIGTERM, KILL_GRACE_MS);
    }
}

void wrap_terminal_release(struct wrap_terminal *terminal) {
    if (terminal->program) {
        terminal->is_killed = true;
        end(terminal, 128 + SIGKILL, "");
    }
    terminal->is_released = true;
}

/* A status above 128 may be the program's own, unless we sent that signal. */
json_t *wrap_terminal_exit(const struct wrap_terminal *terminal) {
    const char *signal = !terminal->is_killed                ? NULL
                         : terminal->status == 128 + SIGTERM ? "SIGTERM"
                         : terminal->status == 128 + SIGKILL ? "SIGKILL"
                                                             : NULL;

    return signal ? json_pack("{s:n, s:s}", "exitCode", "signal", signal)
                  : json_pack("{s:I, s:n}", "exitCode", (json_int_t)terminal->status, "signal");
}

json_t *wrap_terminal_output(const struct wrap_terminal *terminal) {
    struct span output = buf_span(&terminal->output);

    output.len -= terminal->program ? utf8_unfinished(output) : 0;
    SCOPED(json) json_t *repaired = json_text(output);
    struct span whole = {json_string_value(repaired), json_string_length(repaired)};
    struct span text = utf8_tail(whole, terminal->output_max);

    return json_pack("{s:o, s:b, s:o*}", "output", json_text(text), "truncated",
                     terminal->is_truncated || text.len < whole.len, "exitStatus",
                     terminal->program ? NULL : wrap_terminal_exit(terminal));
}

void wrap_terminal_show(const struct wrap_terminal *terminal, struct buf *out) {
    struct span tail = utf8_tail(buf_span(&terminal->output), TERMINAL_SHOWN_MAX);

    if (terminal->is_truncated || tail.len < terminal->output.len) {
        buf_add_text(out, "[earlier output is left out]\n");
    }
    text_add_plain(out, tail);
    if (!terminal->program && terminal->status != 0) {
        buf_printf(out, "%s[exit status %u]", tail.len == 0 || span_ends(tail, "\n") ? "" : "\n",
                   terminal->status);
    }
}
