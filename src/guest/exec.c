/*
 * Running a program or a shell command, and seeing it through.
 *
 * A call ends when its program exits, not when its output closes: a job left in the background
 * may hold that for ever. The job lives on, and the worker stays to discard what it prints. A
 * timeout or a stop, on the other hand, ends every process that the call started.
 */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "core/clock.h"
#include "core/fd.h"
#include "guest/account.h"
#include "guest/child.h"
#include "guest/descendants.h"
#include "guest/operations.h"
#include "guest/quota.h"
#include "guest/shell.h"
#include "guest/spill.h"

#define TIMEOUT_GRACE_MS 1000  /* between SIGTERM and SIGKILL */
#define DRAIN_MS 50            /* for output that is just behind the exit, as from >(tee log) */
#define START_PATIENCE_MS 3000 /* for a hog to be killed */
#define HOLD_MS 2 /* for a quick command to end, so that its output and its end travel as one */
#define CHUNK_SIZE (64 * KIB)

struct run {
    struct call *call;
    struct child child;
    struct descendants descendants;
    struct quota quota;
    bool abandoned; /* by the caller */
    size_t read_so_far;
    int64_t held_until_ms; /* when the first output must go, at the latest */
    struct spill spill;
    struct exec_reply reply;
};

static void run_drop(struct run *run) {
    child_drop(&run->child);
    descendants_drop(&run->descendants);
    spill_drop(&run->spill);
    strv_drop(&run->reply.env);
}

static size_t output_room(const struct run *run) {
    return run->abandoned ? CHUNK_SIZE : MIN(channel_room(&run->call->channel), CHUNK_SIZE);
}

static void forward_output(struct run *run, int which) {
    char chunk[CHUNK_SIZE];
    size_t room = output_room(run);

    if (room == 0) {
        return;
    }
    ssize_t got = read(run->child.outputs[which], chunk, room);
    if (got == 0 || (got < 0 && errno != EAGAIN)) {
        fd_drop(&run->child.outputs[which]);
    } else if (got > 0 && !run->abandoned) {
        if (run->read_so_far == 0 && run->child.input < 0) {
            run->held_until_ms = clock_now_ms() + HOLD_MS;
        }
        struct span bytes = {chunk, (size_t)got};
        run->read_so_far += bytes.len;
        spill_add(&run->spill, bytes);
        run->abandoned =
            channel_hold(&run->call->channel, which ? FRAME_STDERR : FRAME_DATA, bytes) < 0;
    }
}

static void forward_input(struct run *run) {
    struct call *call = run->call;

    if (call->input.len > 0 && run->child.input >= 0) {
        ssize_t put = write(run->child.input, call->input.ptr, call->input.len);
        if (put >= 0) {
            call_consume(call, (size_t)put);
        } else if (errno != EAGAIN) {
            fd_drop(&run->child.input); /* no more credit: the caller stops reading its source */
        }
    }
    if (call->input.len == 0 && call->input_ended) {
        fd_drop(&run->child.input);
    }
    if (call->resize.rows > 0) {
        child_resize(&run->child, call->resize.rows, call->resize.columns);
        call->resize.rows = 0;
    }
}

/* Sends the output whose time has come. Returns when to look again. */
static int64_t flush_output(struct run *run) {
    struct channel *channel = &run->call->channel;

    if (channel->held.len > 0 && clock_now_ms() < run->held_until_ms) {
        return run->held_until_ms;
    }
    channel_flush(channel); /* a caller that has gone is noticed on the reading side */
    return CLOCK_NEVER;
}

/* Waits for anything to happen, and deals with it. False once the deadline has passed. */
static bool step(struct run *run, int64_t deadline_ms) {
    int64_t wake_ms = flush_output(run);
    bool can_send = output_room(run) > 0;
    struct pollfd polled[] = {
        {can_send ? run->child.outputs[0] : -1, POLLIN, 0},
        {can_send ? run->child.outputs[1] : -1, POLLIN, 0},
        {run->descendants.signals, POLLIN, 0},
        {run->abandoned ? -1 : run->call->channel.fd, POLLIN, 0},
        {run->call->input.len > 0 ? run->child.input : -1, POLLOUT, 0},
    };
    struct err gone;

    poll(polled, COUNT(polled), clock_poll_timeout(MIN(deadline_ms, wake_ms)));
    for (int which = 0; which < 2; which++) {
        if (polled[which].revents) {
            forward_output(run, which);
        }
    }
    if (polled[2].revents) {
        descendants_reap(&run->descendants);
    }
    if (polled[3].revents && call_receive(run->call, &gone) < 0) {
        run->abandoned = true;
    }
    if (polled[4].revents & POLLHUP) {
        fd_drop(&run->child.input);
    }
    forward_input(run);
    return clock_now_ms() < deadline_ms;
}

static void stop_everything(struct run *run, int number, int64_t grace_ms) {
    int64_t deadline_ms = clock_now_ms() + grace_ms;

    descendants_signal(number);
    while (!run->descendants.all_gone && step(run, deadline_ms)) {
    }
    run->reply.killed = !run->descendants.exited;
    descendants_kill(&run->descendants);
}

/* As step(), and now and then makes sure that the call has not taken every process there is. */
static bool watchful_step(struct run *run, int64_t deadline_ms) {
    step(run, MIN(deadline_ms, run->quota.next_look_ms));
    quota_watch(&run->quota, &run->descendants);
    return clock_now_ms() < deadline_ms;
}

static bool is_program(const struct run *run) {
    return run->call->opening.operation == OPERATION_PROGRAM;
}

/* A job is a program on a terminal. Any other talks to its caller, and is of no use without. */
static bool outlives_caller(const struct run *run, const struct exec_request *request) {
    return run->call->place->lodging.leaves_running && is_program(run) && request->terminal;
}

static void supervise(struct run *run, const struct exec_request *request) {
    int64_t deadline_ms = clock_deadline_ms((int64_t)MIN(request->timeout_ms, INT64_MAX / 2));
    const struct control *stop = &run->call->stop;

    forward_input(run);
    while (!run->descendants.exited && !run->abandoned && !stop->signal &&
           watchful_step(run, deadline_ms)) {
    }
    if (stop->signal) {
        stop_everything(run, (int)stop->signal, stop->grace_ms);
    } else if (run->abandoned) {
        if (!outlives_caller(run, request)) {
            descendants_kill(&run->descendants);
        }
    } else if (!run->descendants.exited) {
        run->reply.timed_out = true;
        stop_everything(run, SIGTERM, TIMEOUT_GRACE_MS);
    } else if (is_program(run) && run->descendants.status > 128) {
        /* Ctrl-C spares what a shell has put in the background, and nothing could stop it later. */
        stop_everything(run, SIGTERM, TIMEOUT_GRACE_MS);
    }
    run->reply.status = run->descendants.status;
}

static bool has_output(const struct run *run) {
    return run->child.outputs[0] >= 0 || run->child.outputs[1] >= 0;
}

/* All that the program wrote is sent, however slow the caller. What others add gets a moment. */
static void drain(struct run *run) {
    size_t owed = run->read_so_far;

    for (int which = 0; which < 2; which++) {
        int waiting = 0;
        ioctl(run->child.outputs[which], FIONREAD, &waiting);
        owed += (size_t)waiting;
    }
    while (has_output(run) && !run->abandoned &&
           (run->descendants.all_gone || run->read_so_far < owed)) {
        if (!step(run, clock_now_ms() + DRAIN_MS) && output_room(run) > 0) {
            break;
        }
    }
    int64_t deadline_ms = clock_now_ms() + DRAIN_MS;
    while (has_output(run) && step(run, deadline_ms)) {
    }
}

/* Background jobs must neither block on a full pipe nor die of a closed one. */
static void outlive_call(struct run *run) {
    run->abandoned = true;
    fd_drop(&run->child.input);
    spill_drop(&run->spill);
    chdir("/");
    while (has_output(run) || !run->descendants.all_gone) {
        watchful_step(run, CLOCK_NEVER);
    }
}

/* If an earlier call has taken every process, its worker is about to notice. */
static int start(struct run *run, const struct strv *argv, const struct exec_request *request,
                 struct err *e) {
    int64_t deadline_ms = clock_now_ms() + START_PATIENCE_MS;
    int r;

    while ((r = child_spawn(&run->child, &run->descendants.leader, argv->items, request, e)) ==
               -EAGAIN &&
           clock_now_ms() < deadline_ms) {
        child_drop(&run->child);
        poll(NULL, 0, QUOTA_TICK_MS);
    }
    return r;
}

static int run_request(struct run *run, const struct exec_request *request, struct err *e) {
    SCOPED(shell) struct shell shell = {0};
    SCOPED(buf) struct buf exhausted = BUF_INIT(KIB);
    bool is_command = request->argv.count == 0;

    if (chdir(request->cwd) < 0) {
        return err_set(e, -ENOTDIR, "cannot enter %s: %s", request->cwd, strerror(errno));
    }
    if (descendants_watch(&run->descendants, e) < 0 ||
        (is_command &&
         shell_prepare(&shell, run->call->place, request->command, is_program(run), e) < 0) ||
        start(run, is_command ? &shell.argv : &request->argv, request, e) < 0) {
        return e->code;
    }
    supervise(run, request);
    drain(run);
    if (is_command && !run->reply.timed_out && !run->call->stop.signal) {
        run->reply.cwd = shell_collect(&shell, &request->env, &run->reply.env);
    }
    quota_settle(&run->quota, &run->descendants);
    quota_explain(&run->quota, run->reply.status != 0, &exhausted);
    run->reply.exhausted = buf_text(&exhausted);
    run->reply.spill_path = run->spill.path;
    run->reply.spill_cut = run->spill.cut;
    exec_reply_code(ENCODE_TO(&run->call->reply), &run->reply);
    return 0;
}

static void exec_request_drop(struct exec_request *request) {
    strv_drop(&request->argv);
    strv_drop(&request->env);
}

int serve_exec(struct call *call, struct codec *request, struct err *e) {
    SCOPED(exec_request) struct exec_request asked = {0};

    if (!exec_request_code(request, &asked)) {
        return malformed_request(e);
    }
    if (*call->opening.user) {
        account_switch_variables(&call->place->user, &call->user, &asked.env);
    }
    SCOPED(run)
    struct run run = {
        .call = call,
        .child = CHILD_INIT,
        .descendants.signals = -1,
        .quota = quota_begin(),
        .spill = SPILL_INIT(MIN(asked.spill_after, MIB), call->place->spills, asked.spill_path)};
    if (run_request(&run, &asked, e) < 0) {
        return e->code;
    }
    /* A file of output is named after its worker, and the next call's must not replace it. */
    call->leaves_worker_free &= run.descendants.all_gone && !has_output(&run) && !*run.spill.path;
    call_end(call, NULL);
    outlive_call(&run);
    return 0;
}
