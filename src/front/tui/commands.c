#include "front/tui/commands.h"

#include "base/text.h"
#include "core/mem.h"
#include "front/slash.h"
#include "front/tui/asking.h"
#include "front/tui/hunks.h"
#include "front/tui/resume.h"
#include "front/tui/visit.h"

#define HELP_COLUMN 30

static int help(struct talk *talk, const char *operands, struct err *e);

static int clear(struct talk *talk, const char *operands, struct err *e) {
    (void)operands;
    (void)e;
    talk_switch(talk, NULL);
    return 0;
}

static int shell(struct talk *talk, const char *operands, struct err *e) {
    (void)operands;
    return visit_sandbox(talk, e);
}

static int leave(struct talk *talk, const char *operands, struct err *e) {
    (void)operands;
    (void)e;
    talk->is_over = true;
    return 0;
}

static const struct own {
    struct slash about;
    int (*run)(struct talk *talk, const char *operands, struct err *e);
} own[] = {
    {{"help", NULL, "list the commands and the keys"}, help},
    {{"clear", NULL, "start a new conversation, in a new sandbox"}, clear},
    {{"resume", "[ID]", "go on with a stored conversation"}, resume_run},
    {{"shell", NULL, "open a shell in the sandbox"}, shell},
    {{"exit", NULL, "leave, and remove the sandbox"}, leave},
};

static const char *const keys[][2] = {
    {"!COMMAND", "run it in the sandbox; the model sees its output"},
    {"@PATH", "attach a file, or a folder's listing"},
    {"Enter", "send; during a turn, keep it for the next"},
    {"Alt-Enter, Ctrl-J", "start a new line"},
    {"Up, Down, Ctrl-R", "walk and search the earlier prompts"},
    {"Esc, Ctrl-C", "stop the turn"},
    {"Ctrl-C", "clear the text; twice, leave"},
    {"Ctrl-D", "leave"},
    {"Ctrl-L, Ctrl-Z", "clear the screen; suspend"},
};

/* Ours, then the shared ones, then NULL. */
static const struct slash *command_at(size_t index) {
    return index < COUNT(own) ? &own[index].about : slash_commands[index - COUNT(own)];
}

static void explain(struct rows *rows, const char *summary) {
    rows_pad(rows, MAX(rows->width + 1, MIN(HELP_COLUMN, rows->columns / 2)));
    rows_add_wrapped(rows, INK_PLAIN, span_of(summary), HELP_COLUMN);
}

static int help(struct talk *talk, const char *operands, struct err *e) {
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);
    struct rows *rows = story_begin_block(&desk->story);

    (void)operands;
    (void)e;
    for (size_t i = 0; command_at(i); i++) {
        const struct slash *command = command_at(i);
        rows_printf(rows, INK_ACCENT, "  /%s", command->name);
        rows_printf(rows, INK_DIM, " %s", command->operands ? command->operands : "");
        explain(rows, command->summary);
    }
    rows_end(rows);
    for (size_t i = 0; i < COUNT(keys); i++) {
        rows_printf(rows, INK_ACCENT, "  %s", keys[i][0]);
        explain(rows, keys[i][1]);
    }
    return 0;
}

void commands_complete(const char *word, struct strv *words, struct strv *hints) {
    for (size_t i = 0; command_at(i); i++) {
        if (span_starts(span_of(command_at(i)->name), word + 1)) {
            strv_push(words, xasprintf("/%s", command_at(i)->name));
            strv_add(hints, command_at(i)->summary);
        }
    }
}

static void show_reply(struct desk *shared, const struct slash_reply *reply) {
    SCOPED(seat) struct desk *desk = desk_sit(shared);

    if (reply->patch.len > 0) {
        hunks_draw_patch(buf_span(&reply->patch), story_begin_block(&desk->story));
    }
    if (reply->text.len > 0) {
        rows_add_wrapped(story_begin_block(&desk->story), INK_PLAIN, buf_span(&reply->text), 0);
    }
    if (reply->prompt) {
        outbox_prepend(&desk->outbox, span_of(reply->prompt));
    }
}

static int run_shared(struct talk *talk, const struct slash *command, const char *operands,
                      struct err *e) {
    SCOPED(slash_reply) struct slash_reply reply = SLASH_REPLY_INIT;

    int r = command->run(&talk->session, operands, &reply,
                         &(struct cancel){talk->stop_fd, CLOCK_NEVER}, e);
    show_reply(talk->desk, &reply);
    return r;
}

static int pick_model(struct talk *talk, struct err *e) {
    const struct cancel cancel = {talk->stop_fd, CLOCK_NEVER};
    SCOPED(menu) struct menu menu = {0};
    SCOPED(strv) struct strv names = {0};
    SCOPED(strv) struct strv details = {0};
    size_t chosen = 0;

    if (steering_list_models(&talk->session, &menu, &cancel, e) < 0) {
        return e->code;
    }
    if (menu.count == 0) {
        return err_set(e, -ENOENT, "the server lists no models; name one: /model NAME");
    }
    for (size_t i = 0; i < menu.count; i++) {
        bool is_current = strcmp(menu.offers[i].name, talk->session.agent.model->name) == 0;
        chosen = is_current ? i : chosen;
        strv_add(&names, menu.offers[i].name);
        strv_add(&details, is_current ? "in use" : "");
    }
    int r = asking_pick(talk->desk, "Which model?", &names, &details, &chosen, &cancel, e);
    if (r <= 0 ||
        (r = steering_switch_model(&talk->session, names.items[chosen], &cancel, e)) < 0) {
        return r;
    }
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);
    story_note(&desk->story, INK_PLAIN, "The model is now %s.", names.items[chosen]);
    return 0;
}

static int refuse_unknown(const char *name, struct err *e) {
    struct nearest nearest = {name};

    for (size_t i = 0; command_at(i); i++) {
        nearest_offer(&nearest, command_at(i)->name);
    }
    return nearest.best ? err_set(e, -ENOENT, "there is no command /%.60s. Did you mean /%s?", name,
                                  nearest.best)
                        : err_set(e, -ENOENT, "there is no command /%.60s; /help lists them", name);
}

int commands_run(struct talk *talk, struct span name, struct span operands, struct err *e) {
    SCOPED(mem) char *word = xmemdup(name.ptr, name.len);
    SCOPED(mem) char *rest = xmemdup(operands.ptr, operands.len);
    size_t index = 0;

    while (command_at(index) && strcasecmp(command_at(index)->name, word) != 0) {
        index++;
    }
    const struct slash *command = command_at(index);
    if (!command) {
        return refuse_unknown(word, e);
    }
    if (*rest && !command->operands) {
        return err_set(e, -EINVAL, "/%s takes nothing after it", word);
    }
    if (index < COUNT(own)) {
        return own[index].run(talk, rest, e);
    }
    return !*rest && strcmp(command->name, "model") == 0 ? pick_model(talk, e)
                                                         : run_shared(talk, command, rest, e);
}
