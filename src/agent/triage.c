#include "agent/triage.h"

#include "agent/gauge.h"
#include "core/mem.h"

#define SUMMARY_WEIGHT_MAX 3000

/* With less than this, a message would be little more than the note of its cut. */
#define CAP_MIN (GAUGE_FRAME_WEIGHT + 2 * GAUGE_NOTE_WEIGHT)

/* With less than this free, there is no room to work in. */
#define FREE_MIN 400

#define SUMMARY_HEADING                                                                         \
    "[Earlier turns were removed to fit the context. These notes stand for them; they are not " \
    "from the user. Go on with the user's latest request, and do not redo what is done.]\n"

static uint64_t less(uint64_t a, uint64_t b) {
    return a - MIN(a, b);
}

void triage_drop(struct triage *triage) {
    free(triage->caps);
}

static bool is_task(const struct message *message) {
    return message->mark == MARK_TASK;
}

static bool is_lasting(const struct message *message) {
    return history_pins(message) && !is_task(message);
}

static bool is_loose(const struct message *message) {
    return !history_pins(message);
}

static bool is_reply(const struct message *message) {
    return message->role == ROLE_ASSISTANT;
}

static bool is_cuttable(const struct message *message) {
    return is_loose(message) && !is_reply(message);
}

static bool is_summary(const struct message *message) {
    return message->mark == MARK_SUMMARY;
}

/* What the messages of a kind will weigh, from the one at `first` on. */
static uint64_t kept(const struct triage *triage, size_t first,
                     bool (*is)(const struct message *)) {
    uint64_t sum = 0;

    for (size_t i = first; i < triage->history->count; i++) {
        sum += is(&triage->history->messages[i]) ? MIN(triage->history->weights[i], triage->caps[i])
                                                 : 0;
    }
    return sum;
}

/* Cuts the largest of them until they weigh `total`. False if that would leave only stumps. */
static bool cut(struct triage *triage, size_t first, bool (*is)(const struct message *),
                uint64_t total) {
    const struct history *history = triage->history;
    SCOPED(mem) uint64_t *weights = xcalloc(history->count, sizeof *weights);

    for (size_t i = first; i < history->count; i++) {
        weights[i] = is(&history->messages[i]) ? MIN(history->weights[i], triage->caps[i]) : 0;
    }
    uint64_t cap = gauge_share(weights, history->count, total);
    if (cap < CAP_MIN && kept(triage, first, is) > total) {
        return false;
    }
    for (size_t i = first; i < history->count; i++) {
        triage->caps[i] = weights[i] > cap ? cap : triage->caps[i];
    }
    return true;
}

/* A skill that was loaded twice stays once. */
static void remove_twins(struct triage *triage) {
    SCOPED(json) json_t *seen = json_object();

    for (size_t i = 1; i < triage->history->count; i++) {
        const struct message *message = &triage->history->messages[i];
        if (message->mark == MARK_LASTING && !message->images) {
            triage->caps[i] =
                json_object_get(seen, message->text) ? TRIAGE_REMOVED : triage->caps[i];
            json_object_set_new(seen, message->text, json_true());
        }
    }
}

static void remove_old_surveys(struct triage *triage) {
    bool has_newer = false;

    for (size_t i = triage->history->count - 1; i > 0; i--) {
        if (triage->history->messages[i].mark == MARK_SURVEY) {
            triage->caps[i] = has_newer ? TRIAGE_REMOVED : triage->caps[i];
            has_newer = true;
        }
    }
}

static void admit(struct triage *triage, size_t index, uint64_t *allowance) {
    bool fits = triage->history->weights[index] <= *allowance;

    triage->caps[index] = fits ? TRIAGE_WHOLE : TRIAGE_REMOVED;
    *allowance -= fits ? triage->history->weights[index] : 0;
}

/* The first task goes before the others, since those may say no more than "go on". */
static void choose_tasks(struct triage *triage, uint64_t allowance) {
    const struct message *messages = triage->history->messages;
    size_t first = 1, latest = triage->history->count - 1;

    while (latest > 0 && !is_task(&messages[latest])) {
        latest--;
    }
    while (first < latest && !is_task(&messages[first])) {
        first++;
    }
    if (first < latest) {
        admit(triage, first, &allowance);
    }
    for (size_t i = latest; i-- > first + 1;) {
        if (is_task(&messages[i])) {
            admit(triage, i, &allowance);
        }
    }
}

/* The last resort, without which the conversation could never go on. */
static void squeeze(struct triage *triage, uint64_t room) {
    const struct history *history = triage->history;
    uint64_t allowance = less(room, history->task_weight) * 2 / 3;

    triage->is_squeezed = history->pinned_weight > history->task_weight;
    choose_tasks(triage, allowance - MIN(kept(triage, 1, is_lasting), allowance / 2));
    allowance = less(allowance + history->task_weight, kept(triage, 1, is_task));
    if (cut(triage, 1, is_lasting, allowance)) {
        return;
    }
    for (size_t i = history->count - 1; i > 0; i--) {
        if (is_lasting(&history->messages[i]) && triage->caps[i] != TRIAGE_REMOVED) {
            admit(triage, i, &allowance);
        }
    }
}

/* The model has not read the last turn's results, so that turn gets more room and may be cut. */
static void choose_tail(struct triage *triage, uint64_t free_weight) {
    const struct history *history = triage->history;
    uint64_t weight = 0, share = free_weight * 3 / 5;

    for (size_t i = history->count - 1; i > 0; i--) {
        weight += is_loose(&history->messages[i]) ? history->weights[i] : 0;
        if (!is_reply(&history->messages[i])) {
            continue;
        }
        bool is_last = triage->tail == history->count;
        if (is_last ? history->weights[i] > share ||
                          !cut(triage, i, is_cuttable, share - history->weights[i])
                    : weight > free_weight / 4) {
            break;
        }
        triage->tail = i;
    }
}

static uint64_t remove_head(struct triage *triage) {
    const struct history *history = triage->history;
    uint64_t removed = 0;

    for (size_t i = 1; i < history->count; i++) {
        if (i < triage->tail && is_loose(&history->messages[i])) {
            triage->caps[i] = TRIAGE_REMOVED;
        } else if (history->messages[i].role == ROLE_TOOL && i >= triage->tail) {
            triage->caps[i] = MAX(triage->caps[i], CAP_MIN); /* its call still needs a result */
        }
        removed += triage->caps[i] == TRIAGE_REMOVED ? history->weights[i] : 0;
    }
    return removed;
}

struct triage triage_make(const struct history *history, uint64_t room) {
    struct triage triage = {history, xcalloc(history->count, sizeof *triage.caps), history->count};

    for (size_t i = 0; i < history->count; i++) {
        triage.caps[i] = TRIAGE_WHOLE;
    }
    remove_twins(&triage);
    remove_old_surveys(&triage);
    if (kept(&triage, 1, history_pins) + MAX(FREE_MIN, room / 10) > room) {
        squeeze(&triage, room);
    }
    uint64_t free_weight = less(room, kept(&triage, 1, history_pins));
    uint64_t old_summary = kept(&triage, 1, is_summary);
    uint64_t most = MIN(free_weight / 4, SUMMARY_WEIGHT_MAX);

    choose_tail(&triage, free_weight);
    uint64_t removed = remove_head(&triage);
    if (removed == old_summary && old_summary <= most + 2 * CAP_MIN) {
        for (size_t i = 1; i < triage.tail; i++) {
            triage.caps[i] = is_summary(&history->messages[i]) ? TRIAGE_WHOLE : triage.caps[i];
        }
    } else {
        /* With its heading, the summary is lighter than what it replaces. */
        triage.summary_weight = MIN(MAX(most, CAP_MIN), less(removed, 2 * CAP_MIN));
    }
    return triage;
}

/* Images go only if they alone would take most of the cap. */
static void shorten(struct message *message, uint64_t cap) {
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX / 2);
    uint64_t images = gauge_weigh_images(message->images);

    if (images > 0 && images + CAP_MIN > cap) {
        buf_add_text(&text, "[image cut to fit the context]\n");
        json_decref(json_take(&message->images));
        images = gauge_weigh_text(buf_span(&text));
    }
    gauge_cut(&text, span_of(message->text), less(cap, GAUGE_FRAME_WEIGHT + images));
    free(message->text);
    message->text = buf_take(&text);
}

static void carry_over(const struct triage *triage, size_t index, struct history *out) {
    if (triage->caps[index] == TRIAGE_REMOVED) {
        return;
    }
    struct message copy = message_copy(&triage->history->messages[index]);

    if (triage->history->weights[index] > triage->caps[index]) {
        shorten(&copy, triage->caps[index]);
    }
    if (index < triage->tail && copy.role == ROLE_TOOL) {
        copy.role = ROLE_USER; /* it outlives its call */
        free(mem_take(&copy.call_id));
    }
    history_add(out, &copy);
}

void triage_apply(const struct triage *triage, const char *summary, struct history *out) {
    history_init(out, triage->history->messages[0].text);
    for (size_t i = 1; i < triage->tail; i++) {
        carry_over(triage, i, out);
    }
    if (summary) {
        history_add(out, &(struct message){ROLE_USER, xasprintf(SUMMARY_HEADING "%s", summary),
                                           .mark = MARK_SUMMARY});
    }
    for (size_t i = triage->tail; i < triage->history->count; i++) {
        carry_over(triage, i, out);
    }
}
