#include "front/prompt_commands.h"

#include <unistd.h>

#include "base/text.h"
#include "core/mem.h"
#include "front/roster.h"
#include "front/slash.h"

#define LISTED_MAX 20
#define USAGE_COLUMNS 28

struct order {
    struct prompt_commands *commands;
    const char *operands;
    const struct cancel *cancel;
    struct slash_reply reply;
    enum status status; /* if a failure has a particular one */
};

static int help(struct order *order, struct err *e);

static int switch_over(struct order *order, const char *id, struct err *e) {
    struct prompt_commands *commands = order->commands;

    order->status = switchover_make(commands->switchover, commands->session, id, order->cancel, e);
    commands->is_closed = order->status != STATUS_DONE;
    return commands->is_closed ? e->code : 0;
}

static int clear(struct order *order, struct err *e) {
    return *order->operands ? err_set(e, -EINVAL, "/clear takes nothing after it")
                            : switch_over(order, NULL, e);
}

static int list_conversations(struct session *session, struct buf *out, struct err *e) {
    SCOPED(json) json_t *summaries = json_array();

    int r = switchover_list(session, summaries, e);
    size_t count = json_array_size(summaries);
    if (count == 0) {
        buf_add_text(out, r < 0 ? "" : "This project has no other conversation.\n");
        return r;
    }
    roster_add_table(out, summaries, LISTED_MAX, false);
    if (count > LISTED_MAX) {
        buf_printf(out, "and %zu more; `hutch session list` has all\n", count - LISTED_MAX);
    }
    buf_add_text(out, "To go on with one: /resume ID\n");
    return r;
}

static int resume(struct order *order, struct err *e) {
    struct session *session = order->commands->session;
    SCOPED(mem) char *id = NULL;

    if (!*order->operands) {
        return list_conversations(session, &order->reply.text, e);
    }
    return switchover_find(session, order->operands, &id, e) < 0 ? e->code
                                                                 : switch_over(order, id, e);
}

static const struct own_command {
    const char *name, *operands, *summary;
    int (*run)(struct order *order, struct err *e);
} own_commands[] = {
    {"clear", NULL, "start a new conversation, in a new sandbox", clear},
    {"resume", "[ID]", "list the stored conversations, or go on with one", resume},
    {"help", NULL, "show this", help},
};

static void add_help(struct buf *out, const char *name, const char *operands, const char *summary) {
    SCOPED(mem) char *usage = xasprintf("/%s %s", name, operands ? operands : "");

    buf_printf(out, "%-*s%s\n", USAGE_COLUMNS, usage, summary);
}

static int help(struct order *order, struct err *e) {
    struct buf *out = &order->reply.text;

    (void)e;
    for (const struct slash *const *shared = slash_commands; *shared; shared++) {
        add_help(out, (*shared)->name, (*shared)->operands, (*shared)->summary);
    }
    for (const struct own_command *own = own_commands; own < own_commands + COUNT(own_commands);
         own++) {
        add_help(out, own->name, own->operands, own->summary);
    }
    add_help(out, "exit", NULL, "leave");
    buf_printf(out, "%-*srun it in the sandbox; the model sees it too\n", USAGE_COLUMNS,
               "!COMMAND");
    buf_printf(out, "%-*sin a prompt: attach that file, or list that folder\n", USAGE_COLUMNS,
               "@PATH");
    return 0;
}

static const struct own_command *find_own(struct span name) {
    for (size_t i = 0; i < COUNT(own_commands); i++) {
        if (span_is_nocase(name, own_commands[i].name)) {
            return &own_commands[i];
        }
    }
    return NULL;
}

bool prompt_commands_know(const char *line) {
    struct span name, operands;

    return slash_split(line, &name, &operands) && (slash_find(name) || find_own(name));
}

static int refuse_unknown(struct span name, struct err *e) {
    SCOPED(mem) char *word = xmemdup(name.ptr, MIN(name.len, 60));
    struct nearest nearest = {.word = word};

    for (const struct slash *const *shared = slash_commands; *shared; shared++) {
        nearest_offer(&nearest, (*shared)->name);
    }
    for (size_t i = 0; i < COUNT(own_commands); i++) {
        nearest_offer(&nearest, own_commands[i].name);
    }
    nearest_offer(&nearest, "exit");
    if (nearest.best) {
        return err_set(e, -EINVAL, "there is no command /%s. Did you mean /%s?", word,
                       nearest.best);
    }
    return err_set(e, -EINVAL,
                   "there is no command /%s; /help lists them. To send this to the model, put a "
                   "word in front",
                   word);
}

static void show_reply(struct console *console, const struct slash_reply *reply) {
    console_end_line(console, STDERR_FILENO);
    console_write(console, STDOUT_FILENO, STYLE_PLAIN, buf_span(&reply->patch));
    console_write(console, STDOUT_FILENO, STYLE_PLAIN, buf_span(&reply->text));
    if (reply->prompt) {
        console_write(console, STDOUT_FILENO, STYLE_PLAIN, span_of("Its prompt was: "));
        console_write(console, STDOUT_FILENO, STYLE_PLAIN, span_of(reply->prompt));
    }
    console_end_line(console, STDOUT_FILENO);
}

enum status prompt_commands_run(struct prompt_commands *commands, const char *line,
                                const struct cancel *cancel, struct err *e) {
    struct span name = span_of(""), given = name;

    slash_split(line, &name, &given);
    SCOPED(mem) char *operands = xmemdup(given.ptr, given.len);
    struct order order = {commands, operands, cancel, SLASH_REPLY_INIT};
    const struct slash *shared = slash_find(name);
    const struct own_command *own = find_own(name);

    int r = shared ? shared->run(commands->session, operands, &order.reply, cancel, e)
            : own  ? own->run(&order, e)
                   : refuse_unknown(name, e);
    show_reply(commands->console, &order.reply);
    slash_reply_drop(&order.reply);
    return order.status != STATUS_DONE ? order.status : slash_status_of(r);
}
