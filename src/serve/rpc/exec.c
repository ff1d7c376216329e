#include "sandbox/exec.h"

#include "core/mem.h"
#include "serve/rpc/framing.h"
#include "serve/rpc/method.h"

#define CANCEL_GRACE_MS 100
#define BLOCKED_MAX 100

/* Linux takes 128 KiB in one argument. A longer command travels in a file, which is slower. */
#define ARGUMENT_BYTES_MAX (64 * KIB)

#define TIMED_OUT 124
#define CANNOT_RUN 126
#define NOT_FOUND 127

static void exec_drop(struct exec *exec) {
    strv_drop(&exec->request.argv);
    strv_drop(&exec->request.env);
}

/* A cancelled command's last output has no need of credit. */
static int pass_output(void *call, bool is_stderr, struct span bytes, struct err *e) {
    int r = rpc_call_write(call, is_stderr ? "stderr" : "stdout", bytes, e);

    return cancel_is_cause(r) ? 0 : r;
}

static void flush_output(void *call) {
    rpc_call_flush(call);
}

static bool take_input(void *call, struct buf *into) {
    return rpc_call_take(call, into);
}

static void note_blocked(void *blocked, const struct gate_record *record) {
    if (record->outcome == GATE_BLOCKED && json_array_size(blocked) < BLOCKED_MAX) {
        json_array_append_new(blocked, rpc_describe_record(record));
    }
}

static int set_program(const struct rpc_call *call, const char *command,
                       struct exec_request *request, struct err *e) {
    const json_t *argv = json_object_get(call->params, "argv");
    const char *shell = call->sandbox.guest.shell;

    if (command ? argv != NULL : json_array_size(argv) == 0) {
        return err_set(e, RPC_USAGE,
                       "exec needs either \"command\", or an \"argv\" with a program");
    }
    for (size_t i = 0; i < json_array_size(argv); i++) {
        strv_push(&request->argv, rpc_name_from_json(json_array_get(argv, i)));
    }
    if (command && *shell && !strchr("-+", *command) && strlen(command) <= ARGUMENT_BYTES_MAX) {
        strv_add(&request->argv, shell);
        strv_add(&request->argv, "-c");
        strv_add(&request->argv, command);
    } else {
        request->command = command;
    }
    return 0;
}

static int set_variables(const struct rpc_call *call, struct strv *env, struct err *e) {
    const char *name;
    json_t *given;

    strv_add_all(env, &call->sandbox.guest.env);
    json_object_foreach(json_object_get(call->params, "env"), name, given) {
        SCOPED(mem) char *value = rpc_name_from_json(given);
        if (!value || !*name || strchr(name, '=')) {
            return err_set(e, RPC_USAGE,
                           "exec: the variable \"%.60s\" needs a name with no \"=\", and a string "
                           "with no NUL",
                           name);
        }
        strv_setenv(env, name, value);
    }
    return 0;
}

static void describe(const struct exec_reply *reply, json_t *result) {
    json_object_update_new(result,
                           json_pack("{s:i, s:b, s:o}", "exit_code",
                                     reply->timed_out ? TIMED_OUT : (int)(reply->status & 0xff),
                                     "timed_out", reply->timed_out, "exhausted",
                                     json_text_of(*reply->exhausted ? reply->exhausted : NULL)));
}

/* As a shell tells it. */
static int describe_failure_to_run(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *line = xasprintf("%s\n", e->msg);

    describe(&(struct exec_reply){e->code == -ENOENT ? NOT_FOUND : CANNOT_RUN, .exhausted = ""},
             result);
    return pass_output(call, !rpc_call_is_set(call, "merge"), span_of(line), e);
}

static int run(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *command = rpc_call_text(call, "command");
    SCOPED(mem) char *cwd = rpc_call_path(call, "cwd");
    SCOPED(exec_result) struct exec_result ending = {0};
    double timeout_s = json_number_value(json_object_get(call->params, "timeout"));
    SCOPED(exec)
    struct exec exec = {
        .request = {.cwd = cwd,
                    .timeout_ms = timeout_s > 0 ? MAX((uint64_t)(timeout_s * 1000), 1) : 0,
                    .has_input = rpc_call_is_set(call, "input"),
                    .merge_stderr = rpc_call_is_set(call, "merge")},
        .output = {pass_output, call, flush_output},
        .input_fd = call->input_fd,
        .take_input = take_input,
        .grace_ms = CANCEL_GRACE_MS,
    };

    if (set_program(call, command, &exec.request, e) < 0 ||
        set_variables(call, &exec.request.env, e) < 0) {
        return e->code;
    }
    json_object_set_new(result, "blocked", json_array());
    call->sandbox.user = json_get_text(call->params, "user");
    call->sandbox.observer =
        (struct observer){note_blocked, NULL, json_object_get(result, "blocked")};
    int r = sandbox_exec(&call->sandbox, &exec, &ending, &call->cancel, e);
    if (r == 0) {
        describe(&ending.reply, result);
    }
    return r == -ENOENT || r == -ENOEXEC ? describe_failure_to_run(call, result, e) : r;
}

const struct rpc_method rpc_exec = {"exec",
                                    run,
                                    {{"command", RPC_TEXT},
                                     {"argv", RPC_TEXTS},
                                     {"cwd", RPC_PATH},
                                     {"env", RPC_OBJECT},
                                     {"user", RPC_TEXT},
                                     {"timeout", RPC_SECONDS},
                                     {"input", RPC_BOOLEAN},
                                     {"merge", RPC_BOOLEAN}}};
