#include "agent/history.h"

#include "agent/gauge.h"
#include "core/mem.h"

void history_init(struct history *history, const char *system_prompt) {
    *history = (struct history){0};
    history_add(history, &(struct message){ROLE_SYSTEM, .text = xstrdup(system_prompt)});
}

void history_drop(struct history *history) {
    for (size_t i = 0; i < history->count; i++) {
        message_drop(&history->messages[i]);
    }
    free(history->messages);
    free(history->weights);
    transcript_drop(&history->transcript);
    *history = (struct history){0};
}

const struct message *history_add(struct history *history, struct message *message) {
    uint64_t weight = gauge_weigh(message);

    history->weights = xgrow(history->weights, history->count, sizeof *history->weights);
    history->weights[history->count] = weight;
    history->weight += weight;
    history->pinned_weight += history_pins(message) ? weight : 0;
    history->task_weight = message->mark == MARK_TASK ? weight : history->task_weight;
    history->messages = xgrow(history->messages, history->count, sizeof *history->messages);
    history->messages[history->count] = *message;
    *message = (struct message){0};
    return &history->messages[history->count++];
}

const struct transcript *history_mend(struct history *history) {
    while (history->mended < history->count) {
        transcript_add(&history->transcript, &history->messages[history->mended++]);
    }
    transcript_close(&history->transcript);
    return &history->transcript;
}
