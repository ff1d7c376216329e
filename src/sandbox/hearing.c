#include "sandbox/hearing.h"

#include <sys/epoll.h>

#include "core/fd.h"
#include "core/mem.h"

static bool take_record(void *context, struct span body) {
    struct hearing *hearing = context;
    const struct observer *observer = &hearing->request->sandbox->observer;
    struct gate_record record;

    if (!gate_record_code(DECODE_FROM(body), &record)) {
        return false;
    }
    if (record.outcome == GATE_ASKING) {
        strv_add(&hearing->questions, RECORD_TARGET(&record));
        return observer->ask != NULL;
    }
    if (hearing->mishaps->count++ < MISHAPS_MAX) {
        strv_push(&hearing->mishaps->lines,
                  xasprintf("%s %s: %s", RECORD_TARGET(&record),
                            record.outcome == GATE_BLOCKED ? "was blocked" : "could not be reached",
                            record.reason));
    }
    if (observer->tell) {
        observer->tell(observer->context, &record);
    }
    return true;
}

void hearing_init(struct hearing *hearing, struct request *request, struct mishaps *mishaps) {
    *hearing = (struct hearing){request, mishaps};
    request->gate = (struct gate_reader){take_record, hearing};
}

void hearing_drop(struct hearing *hearing) {
    strv_drop(&hearing->questions);
}

/* Several clients may be asked at once. The first answer counts, and takes the question away from
 * the others, who then answer GATE_NOT_NOW to no effect. */
static int ask_until_answered(const struct sandbox *sandbox, const char *target,
                              const struct cancel *cancel, struct err *e) {
    const struct observer *observer = &sandbox->observer;
    struct cancel given = cancel ? *cancel : (struct cancel){-1, CLOCK_NEVER};
    SCOPED(fd)
    int answered =
        gate_send(sandbox->started.socket_path, (struct gate_command){GATE_AWAIT, target}, e);
    SCOPED(fd) int either = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event readable = {EPOLLIN};

    if (epoll_ctl(either, EPOLL_CTL_ADD, answered, &readable) < 0 ||
        (given.fd >= 0 && epoll_ctl(either, EPOLL_CTL_ADD, given.fd, &readable) < 0)) {
        return observer->ask(observer->context, target, cancel, e);
    }
    int answer =
        observer->ask(observer->context, target, &(struct cancel){either, given.deadline_ms}, e);
    if (answer != CANCEL_INTERRUPTED || cancel_check(cancel, e) < 0) {
        return answer;
    }
    if (read(answered, &(char){0}, 1) == 1) {
        notify(&sandbox->notifier, NOTICE_INFO, "another client has answered for %s", target);
    }
    return GATE_NOT_NOW;
}

int hearing_answer(struct hearing *hearing, bool declines, const struct cancel *cancel,
                   struct err *e) {
    struct request *request = hearing->request;
    const struct sandbox *sandbox = request->sandbox;
    const char *target = hearing->questions.items[hearing->answered++];

    int answer = declines ? GATE_NOT_NOW : ask_until_answered(sandbox, target, cancel, e);
    if (answer == GATE_REFUSED_BY_CTRL_C) {
        request->input = span_of("\003");
        request_send(request);
    }
    bool is_plain = answer >= 0 && answer != GATE_REFUSED_BY_CTRL_C;
    request_tell_gate(request, (struct gate_command){GATE_ANSWER, target,
                                                     is_plain ? (uint32_t)answer : GATE_NOT_NOW});
    /* The command may have ended meanwhile, and taken the question with it. */
    if (answer == GATE_ALWAYS || answer == GATE_NEVER) {
        SCOPED(mem) char *rule = xasprintf("%s%s", answer == GATE_NEVER ? "!" : "", target);
        gate_call(sandbox->started.socket_path, (struct gate_command){GATE_ADD_RULE, rule},
                  (struct gate_reader){0}, cancel, &(struct err){0});
    }
    return MIN(answer, 0);
}
