#include "gate/audience.h"

#include "core/mem.h"

void audience_drop(struct audience *audience) {
    free(audience->questions);
    free(audience->untold);
}

static void tell_once(struct watcher *watcher, const struct fate *fate) {
    char key[TARGET_TEXT_SIZE + sizeof "4294967295 "];

    snprintf(key, sizeof key, "%u %s", fate->outcome, TARGET_TEXT(&fate->target));
    if (watcher->told.count < AUDIENCE_TARGETS_MAX && !strv_has(&watcher->told, key)) {
        struct gate_record record = fate_record(fate);
        strv_add(&watcher->told, key);
        watcher->tell(watcher->context, &record);
    }
}

static void hold(struct audience *audience, const struct fate *fate) {
    for (size_t i = 0; i < audience->untold_count; i++) {
        if (audience->untold[i].outcome == fate->outcome &&
            target_equal(&audience->untold[i].target, &fate->target)) {
            return;
        }
    }
    /* Half, so that whoever hears these has room left for its own. */
    if (audience->untold_count < AUDIENCE_TARGETS_MAX / 2) {
        audience->untold = xgrow(audience->untold, audience->untold_count, sizeof *fate);
        audience->untold[audience->untold_count++] = *fate;
    }
}

void audience_tell(struct audience *audience, const struct fate *fate) {
    struct watcher *watcher;

    LIST_FOREACH(watcher, &audience->watchers, siblings) {
        tell_once(watcher, fate);
    }
    if (LIST_EMPTY(&audience->watchers)) {
        hold(audience, fate);
    }
}

static void ask(const struct watcher *watcher, const struct fate *refusal) {
    struct gate_record record = fate_record(refusal);

    record.outcome = GATE_ASKING;
    if (watcher->can_answer) {
        watcher->tell(watcher->context, &record);
    }
}

void audience_join(struct audience *audience, struct watcher *watcher) {
    LIST_INSERT_HEAD(&audience->watchers, watcher, siblings);
    for (size_t i = 0; i < audience->untold_count; i++) {
        tell_once(watcher, &audience->untold[i]);
    }
    free(mem_take(&audience->untold));
    audience->untold_count = 0;
    for (size_t i = 0; i < audience->question_count; i++) {
        if (audience->questions[i].consent == CONSENT_AWAITED) {
            ask(watcher, &audience->questions[i].refusal);
        }
    }
}

static bool can_answer(const struct audience *audience) {
    const struct watcher *watcher = LIST_FIRST(&audience->watchers);

    while (watcher && !watcher->can_answer) {
        watcher = LIST_NEXT(watcher, siblings);
    }
    return watcher;
}

bool audience_leave(struct audience *audience, struct watcher *watcher) {
    LIST_REMOVE(watcher, siblings);
    strv_drop(&watcher->told);
    if (audience->question_count == 0 || can_answer(audience)) {
        return false;
    }
    free(mem_take(&audience->questions));
    audience->question_count = 0;
    return true;
}

static struct question *find_question(const struct audience *audience,
                                      const struct target *target) {
    for (size_t i = 0; i < audience->question_count; i++) {
        if (target_equal(&audience->questions[i].refusal.target, target)) {
            return &audience->questions[i];
        }
    }
    return NULL;
}

enum consent audience_consent(const struct audience *audience, const struct target *target) {
    const struct question *question = find_question(audience, target);

    return question ? question->consent : CONSENT_REFUSED;
}

enum consent audience_ask(struct audience *audience, const struct fate *refusal) {
    struct watcher *watcher;

    if (find_question(audience, &refusal->target) || !can_answer(audience) ||
        audience->question_count == AUDIENCE_TARGETS_MAX) {
        return audience_consent(audience, &refusal->target);
    }
    audience->questions =
        xgrow(audience->questions, audience->question_count, sizeof *audience->questions);
    audience->questions[audience->question_count++] = (struct question){*refusal, CONSENT_AWAITED};
    LIST_FOREACH(watcher, &audience->watchers, siblings) {
        ask(watcher, refusal);
    }
    return CONSENT_AWAITED;
}

bool audience_has_answered(const struct audience *audience, const struct target *target) {
    const struct question *question = find_question(audience, target);

    return question && question->consent != CONSENT_AWAITED;
}

bool audience_answer(struct audience *audience, const struct target *target, enum consent consent) {
    struct question *question = find_question(audience, target);

    if (!question || question->consent != CONSENT_AWAITED) {
        return false;
    }
    question->consent = consent;
    return true;
}
