#include "sandbox/hearing.h"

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

int hearing_answer(struct hearing *hearing, bool declines, const struct cancel *cancel,
                   struct err *e) {
    struct request *request = hearing->request;
    const struct sandbox *sandbox = request->sandbox;
    const char *target = hearing->questions.items[hearing->answered++];

    int answer = declines ? GATE_NOT_NOW
                          : sandbox->observer.ask(sandbox->observer.context, target, cancel, e);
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
