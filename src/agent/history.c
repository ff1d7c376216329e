#include "agent/history.h"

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
    transcript_drop(&history->transcript);
    *history = (struct history){0};
}

const struct message *history_add(struct history *history, struct message *message) {
    history->messages = xgrow(history->messages, history->count, sizeof *history->messages);
    history->messages[history->count] = *message;
    *message = (struct message){0};
    return &history->messages[history->count++];
}

void history_restore(struct history *history, struct message *message) {
    history_add(history, message);
}

const struct transcript *history_mend(struct history *history) {
    while (history->mended < history->count) {
        transcript_add(&history->transcript, &history->messages[history->mended++]);
    }
    transcript_close(&history->transcript);
    return &history->transcript;
}
