#include "sandbox/exec.h"

#include <signal.h>
#include <sys/ioctl.h>

#include "base/signals.h"
#include "core/fd.h"

/* The guest enforces timeouts. One that lets this much more pass is not believed any longer. */
#define OVERDUE_MS 5000
#define LATE_READS_MAX 1024
#define TIMEOUT_GRACE_MS 1000

struct run {
    struct exec *exec;
    struct request request;
    struct buf input;
    int64_t overdue_ms;
    unsigned late_reads;
    struct hearing hearing;

    /* Where questions may stop the clock, the timeout is ours to enforce, and not the guest's. */
    int64_t due_ms;
    bool timed_out, is_stopping;
};

static void run_drop(struct run *run) {
    request_drop(&run->request);
    buf_drop(&run->input);
    hearing_drop(&run->hearing);
}

void exec_result_drop(struct exec_result *result) {
    strv_drop(&result->reply.env);
    buf_drop(&result->storage);
    strv_drop(&result->mishaps.lines);
}

static void read_input(struct run *run) {
    const struct exec *exec = run->exec;

    buf_clear(&run->input);
    if (exec->take_input) {
        run->request.last_input = !exec->take_input(exec->output.context, &run->input);
    } else {
        ssize_t got = fd_read(exec->input_fd, &run->input, run->input.max);
        run->request.last_input = got <= 0 && got != -EAGAIN;
    }
    run->request.input = buf_span(&run->input);
}

static void pass_size(struct run *run) {
    struct winsize size;

    signals_take(run->exec->resize_fd);
    if (ioctl(run->exec->input_fd, TIOCGWINSZ, &size) == 0) {
        request_control(&run->request,
                        (struct control){.rows = size.ws_row, .columns = size.ws_col});
    }
}

static void postpone(int64_t *deadline_ms, int64_t by_ms) {
    *deadline_ms += *deadline_ms == CLOCK_NEVER ? 0 : by_ms;
}

static int put_question(struct run *run, const struct cancel *cancel, struct err *e) {
    int64_t began_ms = clock_now_ms();

    int r = hearing_answer(&run->hearing, run->is_stopping, cancel, e);
    postpone(&run->due_ms, clock_now_ms() - began_ms);
    postpone(&run->overdue_ms, clock_now_ms() - began_ms);
    return r;
}

static void signal_program(struct run *run, int number, int64_t grace_ms) {
    request_control(&run->request, (struct control){(uint32_t)number, (uint32_t)grace_ms, 0, 0});
    run->due_ms = CLOCK_NEVER;
    run->is_stopping = true;
    run->overdue_ms = clock_now_ms() + grace_ms + OVERDUE_MS;
}

/* Output may still be on its way to a slow reader, but only so much. */
static int keep_time(struct run *run, bool is_silent, struct err *e) {
    if (clock_now_ms() >= run->due_ms) {
        run->timed_out = true;
        signal_program(run, SIGTERM, TIMEOUT_GRACE_MS);
    }
    if (clock_now_ms() >= run->overdue_ms && (is_silent || run->late_reads++ > LATE_READS_MAX)) {
        return err_set(e, -ETIMEDOUT, "the command did not end when its time was up");
    }
    return 0;
}

static int follow(struct run *run, const struct cancel *cancel, struct err *e) {
    struct request *request = &run->request;
    const struct exec *exec = run->exec;

    for (;;) {
        request_send(request);
        bool has_question = hearing_has_question(&run->hearing);
        bool wants_input = exec->request.has_input && request->input.len == 0 &&
                           !request->last_input && !has_question;
        struct pollfd polled[] = {
            {request->channel.fd, POLLIN, 0},
            {exec->request.terminal ? exec->resize_fd : -1, POLLIN, 0},
            {wants_input ? exec->input_fd : -1, POLLIN, 0},
        };
        int ready = cancel_poll(cancel, polled, COUNT(polled),
                                has_question ? 0 : MIN(run->due_ms, run->overdue_ms), e);
        if (ready < 0 || (polled[0].revents && request_receive(request, e) < 0)) {
            return e->code;
        }
        if (request->ended) {
            return 0;
        }
        if (polled[1].revents) {
            pass_size(run);
        }
        if (polled[2].revents) {
            read_input(run);
        }
        if (keep_time(run, ready == 0, e) < 0 ||
            (has_question && put_question(run, cancel, e) < 0)) {
            return e->code;
        }
    }
}

static void stop(struct run *run) {
    const struct exec *exec = run->exec;

    signal_program(run, exec->stop_signal ? exec->stop_signal(exec->output.context) : SIGTERM,
                   exec->grace_ms);
    if (!run->request.ended) {
        follow(run, NULL, &(struct err){0});
    }
}

int sandbox_exec(const struct sandbox *sandbox, struct exec *exec, struct exec_result *result,
                 const struct cancel *cancel, struct err *e) {
    int64_t timeout_ms = (int64_t)exec->request.timeout_ms;
    SCOPED(run)
    struct run run = {exec, REQUEST_INIT(sandbox), BUF_INIT(FRAME_BODY_MAX),
                      clock_deadline_ms(timeout_ms > 0 ? timeout_ms + OVERDUE_MS : 0),
                      .due_ms = CLOCK_NEVER};
    struct exec_request request = exec->request;

    if (sandbox->observer.ask) {
        run.due_ms = clock_deadline_ms(timeout_ms);
        request.timeout_ms = 0;
    }
    exec_request_code(ENCODE_TO(&run.request.message), &request);
    run.request.output = exec->output;
    hearing_init(&run.hearing, &run.request, &result->mishaps);
    if (cancel_check(cancel, e) < 0 || request_open(&run.request, OPERATION_EXEC, e) < 0) {
        return e->code;
    }
    int r = follow(&run, cancel, e);
    if (cancel_is_cause(r)) {
        stop(&run);
    }
    result->storage = run.request.reply;
    run.request.reply = BUF_INIT(0);
    result->ended = run.request.ended &&
                    exec_reply_code(DECODE_FROM(buf_span(&result->storage)), &result->reply);
    result->reply.timed_out |= run.timed_out;
    return r == 0 && !result->ended ? request_malformed_reply(e) : r;
}
