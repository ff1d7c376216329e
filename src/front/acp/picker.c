#include "front/acp/picker.h"

#include <stdatomic.h>

#include "core/mem.h"
#include "front/acp/params.h"

static const struct {
    const char *id, *name, *description;
} modes[] = {
    [CAUTION_NONE] =
        {"work", "Work freely",
         "Edit files and run commands in the sandbox; ask only where the settings say"},
    [CAUTION_ASK] = {"ask", "Ask before changes", "Ask before each edit and each command"},
    [CAUTION_REFUSE] = {"read-only", "Read only", "Read and search; no edits and no commands"},
};

static json_t *list_modes(const char *id_key) {
    json_t *list = json_array();

    for (size_t i = 0; i < COUNT(modes); i++) {
        json_array_append_new(list, json_pack("{s:s, s:s, s:s}", id_key, modes[i].id, "name",
                                              modes[i].name, "description", modes[i].description));
    }
    return list;
}

static json_t *list_models(const struct strv *models) {
    json_t *list = json_array();

    for (size_t i = 0; i < models->count; i++) {
        json_array_append_new(list, json_pack("{s:o, s:o}", "value", json_text_of(models->items[i]),
                                              "name", json_text_of(models->items[i])));
    }
    return list;
}

/* Takes `choices`. The id is its category too. */
static json_t *select_of(const char *id, const char *name, const char *current, json_t *choices) {
    return json_pack("{s:s, s:s, s:s, s:s, s:o, s:o}", "id", id, "name", name, "category", id,
                     "type", "select", "currentValue", json_text_of(current), "options", choices);
}

json_t *picker_describe(struct picker *picker, bool with_modes) {
    const char *mode = modes[atomic_load(&picker->caution)].id;
    json_t *selects = json_pack("[o]", select_of(PICKER_MODE, "Mode", mode, list_modes("value")));

    pthread_mutex_lock(&picker->lock);
    if (picker->model) {
        json_array_append_new(
            selects, select_of(PICKER_MODEL, "Model", picker->model, list_models(&picker->models)));
    }
    pthread_mutex_unlock(&picker->lock);
    return json_pack("{s:o, s:o*}", "configOptions", selects, "modes",
                     with_modes ? json_pack("{s:s, s:o}", "currentModeId", mode, "availableModes",
                                            list_modes("id"))
                                : NULL);
}

void picker_announce(struct picker *picker, const struct link *link) {
    link_update(link, "config_option_update", picker_describe(picker, false));
}

int picker_set_mode(struct picker *picker, const char *id, const struct link *link, struct err *e) {
    for (size_t i = 0; i < COUNT(modes); i++) {
        if (strcmp(id, modes[i].id) == 0) {
            picker->caution = (enum caution)i;
            link_update(link, "current_mode_update", json_pack("{s:s}", "currentModeId", id));
            picker_announce(picker, link);
            return 0;
        }
    }
    return err_set(e, JSONRPC_INVALID_PARAMS, "there is no mode \"%.60s\". There are %s, %s and %s",
                   id, modes[0].id, modes[1].id, modes[2].id);
}

static void add_model(struct picker *picker, const char *model) {
    if (!strv_has(&picker->models, model)) {
        strv_add(&picker->models, model);
    }
}

void picker_add_models(struct picker *picker, const struct menu *menu) {
    pthread_mutex_lock(&picker->lock);
    for (size_t i = 0; i < menu->count; i++) {
        add_model(picker, menu->offers[i].name);
    }
    pthread_mutex_unlock(&picker->lock);
}

void picker_forget_models(struct picker *picker) {
    pthread_mutex_lock(&picker->lock);
    strv_drop(&picker->models);
    free(mem_take(&picker->model));
    pthread_mutex_unlock(&picker->lock);
}

bool picker_offers(struct picker *picker, const char *model) {
    pthread_mutex_lock(&picker->lock);
    bool offers = strv_has(&picker->models, model);
    pthread_mutex_unlock(&picker->lock);
    return offers;
}

bool picker_note_model(struct picker *picker, const char *model) {
    pthread_mutex_lock(&picker->lock);
    bool is_news = !picker->model || strcmp(picker->model, model) != 0;
    free(picker->model);
    picker->model = xstrdup(model);
    add_model(picker, model);
    pthread_mutex_unlock(&picker->lock);
    return is_news;
}
