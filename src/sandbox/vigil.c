#include "sandbox/vigil.h"

int vigil_begin(struct vigil *vigil, const struct sandbox *sandbox, struct err *e) {
    *vigil = (struct vigil){REQUEST_INIT(sandbox)};
    hearing_init(&vigil->hearing, &vigil->request, &vigil->mishaps);
    if (request_open(&vigil->request, OPERATION_VIGIL, e) < 0) {
        return e->code;
    }
    request_send(&vigil->request);
    return 0;
}

void vigil_drop(struct vigil *vigil) {
    request_drop(&vigil->request);
    hearing_drop(&vigil->hearing);
    strv_drop(&vigil->mishaps.lines);
}

int vigil_wait(struct vigil *vigil, int fd, int64_t deadline_ms, const struct cancel *cancel,
               struct err *e) {
    struct request *request = &vigil->request;
    struct pollfd polled[] = {{request->ended ? -1 : request->channel.fd, POLLIN, 0},
                              {fd, POLLIN, 0}};

    if (cancel_poll(cancel, polled, COUNT(polled), deadline_ms, e) < 0 ||
        (polled[0].revents && request_receive(request, e) < 0)) {
        return e->code;
    }
    while (hearing_has_question(&vigil->hearing)) {
        int64_t began_ms = clock_now_ms();
        if (hearing_answer(&vigil->hearing, request->last_input, cancel, e) < 0) {
            return e->code;
        }
        vigil->asking_ms += clock_now_ms() - began_ms;
    }
    return polled[1].revents != 0;
}

int vigil_end(struct vigil *vigil, const struct cancel *cancel, struct err *e) {
    vigil->request.last_input = true;
    request_send(&vigil->request);
    while (!vigil->request.ended) {
        if (vigil_wait(vigil, -1, CLOCK_NEVER, cancel, e) < 0) {
            return e->code;
        }
    }
    return 0;
}
