#include "sandbox/program.h"

#include "core/mem.h"

static void send_input(struct program *program) {
    struct request *request = &program->request;

    request->input = buf_span(&program->input);
    request->last_input = program->closes_input;
    request_send(request);
    buf_consume(&program->input, program->input.len - request->input.len);
}

int program_start(const struct sandbox *sandbox, struct exec_request request, struct output output,
                  struct program **out, struct err *e) {
    struct program *program = xcalloc(1, sizeof *program);

    program->request = REQUEST_INIT(sandbox);
    program->request.output = output;
    program->input = BUF_INIT(WIRE_MESSAGE_MAX);
    request.has_input = true;
    exec_request_code(ENCODE_TO(&program->request.message), &request);
    if (request_open(&program->request, OPERATION_PROGRAM, e) < 0) {
        program_free(program);
        return e->code;
    }
    program->request.sandbox = NULL;
    send_input(program);
    *out = program;
    return 0;
}

void program_free(struct program *program) {
    if (program) {
        request_drop(&program->request);
        buf_drop(&program->input);
        strv_drop(&program->reply.env);
        free(program);
    }
}

static int receive(struct program *program, struct err *e) {
    struct request *request = &program->request;

    if (request_receive(request, e) < 0) {
        return e->code;
    }
    if (!request->ended) {
        send_input(program);
    } else if (!exec_reply_code(DECODE_FROM(buf_span(&request->reply)), &program->reply)) {
        return request_malformed_reply(e);
    }
    return 0;
}

static int explain_end(const struct program *program, struct err *e) {
    if (program->failure.code == 0) {
        return err_set(e, -EPIPE, "it has exited with status %u", program->reply.status);
    }
    *e = program->failure;
    return e->code;
}

int program_wait(struct program *program, int64_t deadline_ms, const struct cancel *cancel,
                 struct err *e) {
    if (program->ended) {
        return explain_end(program, e);
    }
    int ready =
        cancel_poll(cancel, &(struct pollfd){program_fd(program), POLLIN, 0}, 1, deadline_ms, e);
    if (ready <= 0) {
        return ready;
    }
    if (receive(program, e) < 0) {
        program->failure = *e;
    }
    program->ended = program->request.ended || program->failure.code < 0;
    return program->failure.code < 0 ? program->failure.code : 1;
}

bool program_queue(struct program *program, struct span bytes) {
    if (!buf_add(&program->input, bytes)) {
        return false;
    }
    send_input(program);
    return true;
}

void program_close_input(struct program *program) {
    program->closes_input = true;
    send_input(program);
}

void program_signal(struct program *program, int number, int64_t grace_ms) {
    request_control(&program->request, (struct control){(uint32_t)number, (uint32_t)grace_ms});
}
