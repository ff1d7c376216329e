#include <signal.h>

#include "core/mem.h"
#include "mcp/peer.h"
#include "mcp/tether.h"
#include "sandbox/program.h"
#include "sandbox/shell.h"

struct inside {
    struct peer peer;
    struct program *program;
    int64_t due_ms; /* once it has been closed: when it should have exited */
};

static int on_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct inside *inside = context;

    (void)e;
    if (!inside->due_ms) {
        peer_hear(&inside->peer, is_stderr, bytes);
    }
    return 0;
}

static void inside_flush(struct peer *peer) {
    struct program *program = ((struct inside *)peer)->program;

    if (peer->outgoing.len > 0 && !program->ended &&
        program_queue(program, buf_span(&peer->outgoing))) {
        buf_clear(&peer->outgoing);
    }
}

static int inside_wait(struct peer *peer, struct vigil *vigil, int64_t deadline_ms,
                       const struct cancel *cancel, struct err *e) {
    struct program *program = ((struct inside *)peer)->program;

    int r = program->ended ? 1 : vigil_wait(vigil, program_fd(program), deadline_ms, cancel, e);
    if (r > 0) {
        r = program_wait(program, 0, cancel, e);
    }
    if (r == -ENOENT) {
        return err_set(e, r, "%s. It runs in the sandbox: install it in the image or with --setup",
                       e->msg);
    }
    return r;
}

static void inside_close(struct peer *peer) {
    struct inside *inside = (struct inside *)peer;

    if (!inside->due_ms && !inside->program->ended) {
        inside->due_ms = clock_deadline_ms(TETHER_GRACE_MS);
        program_close_input(inside->program);
    }
}

static bool ends_by(struct program *program, int64_t deadline_ms) {
    while (!program->ended && clock_now_ms() < deadline_ms &&
           program_wait(program, deadline_ms, NULL, &(struct err){0}) > 0) {
    }
    return program->ended;
}

static void inside_free(struct peer *peer) {
    struct inside *inside = (struct inside *)peer;

    if (!ends_by(inside->program, inside->due_ms)) {
        program_signal(inside->program, SIGTERM, TETHER_GRACE_MS);
        ends_by(inside->program, clock_deadline_ms(TETHER_GRACE_MS));
    }
    program_free(inside->program);
}

int peer_start_inside(const struct sandbox *sandbox, const struct strv *argv,
                      const struct strv *env, struct peer **out, struct err *e) {
    static const struct peer_ops ops = {inside_flush, inside_wait, inside_close, inside_free};
    SCOPED(mem) struct inside *inside = xcalloc(1, sizeof *inside);
    SCOPED(shell) struct shell shell;

    shell_init(&shell, sandbox);
    for (size_t i = 0; i < env->count; i++) {
        strv_putenv(&shell.env, env->items[i]);
    }
    inside->peer = PEER_INIT(&ops);
    if (program_start(sandbox, (struct exec_request){*argv, .cwd = shell.cwd, .env = shell.env},
                      (struct output){on_output, inside}, &inside->program, e) < 0) {
        return e->code;
    }
    *out = mem_take(&inside);
    return 0;
}
