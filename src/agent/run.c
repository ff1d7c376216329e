#include "agent/run.h"

/* For one prompt. Something that kills every sandbox would otherwise go on spending tokens. */
#define REPLACEMENTS_MAX 3

struct run run_begin(struct agent *agent, const struct cancel *cancel, struct outcome *outcome) {
    json_t *tools = tools_describe(agent->tools);

    return (struct run){agent, cancel, outcome, tools, gauge_weigh_tools(tools)};
}

void run_drop(struct run *run) {
    json_decref(run->tools);
    repeats_drop(&run->repeats);
}

int run_keep(struct run *run, struct message *message, const struct usage *usage, struct err *e) {
    const struct recorder *recorder = &run->agent->recorder;
    const struct message *kept = history_add(&run->agent->history, message);

    if (run->is_unrecorded || !recorder->add) {
        return 0;
    }
    run->is_unrecorded = recorder->add(recorder->context, kept, usage, e) < 0;
    return run->is_unrecorded ? e->code : 0;
}

int run_ask(struct run *run, const struct model_request *request, struct model_reply *reply,
            struct err *e) {
    int r = model_ask(run->agent->model, request, reply, e);

    usage_add(&run->outcome->usage, &reply->usage);
    return r;
}

int run_replace_sandbox(struct run *run, struct buf *news, struct err *e) {
    const struct replacer *replacer = &run->agent->replacer;

    if (!replacer->replace) {
        return e->code;
    }
    if (run->replacements++ == REPLACEMENTS_MAX) {
        return err_set(e, e->code, "%s, as were %d before it", e->msg, REPLACEMENTS_MAX);
    }
    tool_end_line(news);
    return replacer->replace(replacer->context, news, run->cancel, e);
}

enum status run_failure(const struct run *run, enum status otherwise) {
    return run->is_unrecorded ? STATUS_STORE_ERROR
                              : status_of_failure(run->outcome->error.code, otherwise);
}
