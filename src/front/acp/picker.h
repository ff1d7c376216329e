/*
 * picker.h - what an editor's user can choose for a session: its mode and its model.
 *
 * ACP has modes twice, by themselves and as a config option, and both are kept in step. Any thread
 * may use a picker, so a new mode holds from the next call on, in the middle of a turn too.
 */
#pragma once

#include <pthread.h>

#include "agent/consent.h"
#include "front/acp/link.h"
#include "model/menu.h"

#define PICKER_MODE "mode"
#define PICKER_MODEL "model"

struct picker {
    _Atomic enum caution caution; /* the mode */

    pthread_mutex_t lock; /* guards the rest */
    struct strv models;
    char *model; /* NULL until the session is open */
};

#define PICKER_INIT ((struct picker){.lock = PTHREAD_MUTEX_INITIALIZER})

/* An object with "configOptions" and, if asked, "modes". */
json_t *picker_describe(struct picker *picker, bool with_modes);

/* Tells the editor of the config options as they stand. */
void picker_announce(struct picker *picker, const struct link *link);

int picker_set_mode(struct picker *picker, const char *id, const struct link *link, struct err *e);

void picker_add_models(struct picker *picker, const struct menu *menu);
void picker_forget_models(struct picker *picker);
bool picker_offers(struct picker *picker, const char *model);

/* Takes note of the model in use. Returns whether it is news. */
bool picker_note_model(struct picker *picker, const char *model);
