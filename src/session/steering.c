#include "session/steering.h"

#include "model/client.h"

int steering_list_models(struct session *session, struct menu *menu, const struct cancel *cancel,
                         struct err *e) {
    return client_list(session->agent.model, menu, cancel, e);
}

int steering_switch_model(struct session *session, const char *name, const struct cancel *cancel,
                          struct err *e) {
    struct agent *agent = &session->agent;

    if (strcmp(name, agent->model->name) == 0) {
        return 0;
    }
    if (client_switch(agent->model, name, cancel, e) < 0) {
        return e->code;
    }
    agent_note_new_model(agent);
    archive_note_model(&session->archive, agent->model->name);
    return 0;
}

void steering_compact(struct session *session, const struct cancel *cancel,
                      struct outcome *outcome) {
    archive_begin(&session->archive, "", cancel);
    agent_compact(&session->agent, cancel, outcome);
    archive_end(&session->archive, outcome);
}

struct window_use steering_window_use(const struct session *session) {
    const struct agent *agent = &session->agent;

    return (struct window_use){agent_prompt_tokens(agent), agent->model->window_tokens};
}
