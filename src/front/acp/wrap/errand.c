#include "front/acp/wrap/errand.h"

#include <sys/eventfd.h>

#include "core/fd.h"
#include "core/mem.h"
#include "front/acp/link.h"

static void *run(void *context) {
    struct wrap_errand *errand = context;
    struct link link = {errand->endpoint, json_get_text(errand->params, "sessionId")};
    struct err e;

    errand->answer = errand->target ? link_ask_network(&link, errand->target, &errand->cancel, &e)
                                    : endpoint_call(errand->endpoint, "session/request_permission",
                                                    json_take(&errand->params), &errand->reply,
                                                    &errand->cancel, &e);
    eventfd_write(errand->done, 1);
    return NULL;
}

static int start(struct wrap_errand *errand, struct err *e) {
    errand->done = eventfd(0, EFD_CLOEXEC);
    errand->cancel = (struct cancel){eventfd(0, EFD_CLOEXEC), CLOCK_NEVER};
    if (errand->done < 0 || errand->cancel.fd < 0 ||
        (errno = pthread_create(&errand->thread, NULL, run, errand)) != 0) {
        err_sys(e, "ask the user");
        wrap_errand_drop(errand);
        return e->code;
    }
    errand->is_out = true;
    return 0;
}

int wrap_errand_ask(struct wrap_errand *errand, struct endpoint *endpoint, json_t *id,
                    const json_t *params, struct err *e) {
    *errand = (struct wrap_errand){
        .id = json_incref(id), .endpoint = endpoint, .params = json_deep_copy(params)};
    return start(errand, e);
}

int wrap_errand_ask_network(struct wrap_errand *errand, struct endpoint *endpoint,
                            const char *session, const char *target, struct err *e) {
    *errand = (struct wrap_errand){.endpoint = endpoint,
                                   .params = json_pack("{s:s}", "sessionId", session),
                                   .target = xstrdup(target)};
    return start(errand, e);
}

void wrap_errand_withdraw(struct wrap_errand *errand) {
    if (errand->is_out) {
        eventfd_write(errand->cancel.fd, 1);
    }
}

void wrap_errand_finish(struct wrap_errand *errand) {
    if (errand->is_out) {
        pthread_join(errand->thread, NULL);
        errand->is_out = false;
    }
}

void wrap_errand_drop(struct wrap_errand *errand) {
    wrap_errand_withdraw(errand);
    wrap_errand_finish(errand);
    if (errand->endpoint) {
        fd_drop(&errand->done);
        fd_drop(&errand->cancel.fd);
    }
    json_decref(errand->id);
    json_decref(errand->params);
    json_decref(errand->reply);
    free(errand->target);
    *errand = (struct wrap_errand){0};
}
