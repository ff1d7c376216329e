#include <signal.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/common.h"
#include "core/mem.h"
#include "front/console.h"
#include "front/erasure.h"
#include "front/report.h"
#include "front/roster.h"
#include "session/changes.h"
#include "store/catalog.h"
#include "store/chronicle.h"
#include "store/hold.h"

#define PAGE_MAX (SIZE_MAX / 8) /* it is made of what is in memory already */

struct errand {
    const struct settings *asked;
    struct console console;
    struct store *store; /* NULL if there is none yet */
    char *project;
    struct strv ids;
};

static void errand_drop(struct errand *errand) {
    store_drop(&errand->store);
    free(errand->project);
}

static int print_text(struct errand *errand, const struct buf *text, struct err *e) {
    return cli_check_printed(
        console_write(&errand->console, STDOUT_FILENO, STYLE_PLAIN, buf_span(text)), e);
}

static int print_table(struct errand *errand, const json_t *summaries, struct err *e) {
    SCOPED(buf) struct buf table = BUF_INIT(PAGE_MAX);

    roster_add_table(&table, summaries, SIZE_MAX, errand->asked->all);
    return print_text(errand, &table, e);
}

static int list(struct errand *errand, struct err *e) {
    const char *project = errand->asked->all ? NULL : errand->project;
    SCOPED(json) json_t *summaries = json_array();
    int r = errand->store ? catalog_list(errand->store, project, summaries, e) : 0;
    int printed = 0;

    if (errand->asked->json) {
        printed = cli_check_printed(report_print(summaries), e);
    } else if (json_array_size(summaries) > 0) {
        printed = print_table(errand, summaries, e);
    } else if (r == 0 && project) {
        console_line(&errand->console, STYLE_DIM,
                     "hutch: no conversation is stored for %s; --all lists every project's",
                     project);
    } else if (r == 0) {
        console_line(&errand->console, STYLE_DIM, "hutch: no conversation is stored");
    }
    return printed < 0 ? printed : r;
}

static int print_as(struct errand *errand, const json_t *chronicle, const char *format,
                    struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(PAGE_MAX);

    if (strcmp(format, "json") == 0) {
        return cli_check_printed(report_print(chronicle), e);
    }
    if (strcmp(format, "atif") == 0) {
        SCOPED(json) json_t *trajectory = chronicle_to_atif(chronicle);
        return cli_check_printed(report_print(trajectory), e);
    }
    chronicle_add_text(&text, chronicle, strcmp(format, "markdown") == 0);
    return print_text(errand, &text, e);
}

/* Of a damaged conversation it prints what is left, and then fails. */
static int print_chronicle(struct errand *errand, const char *usual_format, struct err *e) {
    const struct settings *asked = errand->asked;
    const char *format = asked->format ? asked->format : asked->json ? "json" : usual_format;
    SCOPED(json) json_t *chronicle = NULL;

    if (catalog_find(errand->store, errand->ids.count > 0 ? *errand->ids.items : NULL,
                     errand->project, &chronicle, e) < 0) {
        return e->code;
    }
    int r = chronicle_read(errand->store, chronicle, e);
    return print_as(errand, chronicle, format, e) < 0 ? e->code : r;
}

static int show(struct errand *errand, struct err *e) {
    return print_chronicle(errand, "text", e);
}

static int export(struct errand *errand, struct err *e) {
    return print_chronicle(errand, "markdown", e);
}

/* One that was not stored may still have snapshots. */
static int find_and_hold(struct errand *errand, const char *prefix, char **id, struct err *e) {
    SCOPED(json) json_t *summary = NULL;

    int r = errand->store ? catalog_find(errand->store, prefix, NULL, &summary, e) : -ENOENT;
    if (r < 0) {
        return r == -ENOENT ? changes_find_id(errand->project, prefix, id, e) : r;
    }
    *id = xstrdup(json_get_text(summary, "id"));
    return hold_take(errand->store, *id, e);
}

/* One wrong id, or one that is in use, and nothing is removed. */
static int remove_all(struct errand *errand, struct err *e) {
    SCOPED(strv) struct strv ids = {0};

    for (size_t i = 0; i < errand->ids.count; i++) {
        SCOPED(mem) char *id = NULL;
        if (find_and_hold(errand, errand->ids.items[i], &id, e) < 0) {
            return e->code;
        }
        strv_add(&ids, id);
    }
    for (size_t i = 0; i < ids.count; i++) {
        if (erasure_remove(errand->store, ids.items[i], e) < 0) {
            return e->code;
        }
        console_line(&errand->console, STYLE_PLAIN, "hutch: removed %s", ids.items[i]);
    }
    return errand->store && catalog_purge(errand->store, e) < 0
               ? err_wrap(e, "traces may be left in the file until the next `hutch session rm`")
               : 0;
}

static const struct verb {
    const char *name, *usage;
    size_t ids_min, ids_max;
    const char *flags[2];
    enum store_access access;
    int (*run)(struct errand *errand, struct err *e);
} verbs[] = {
    {"list", "[--all] [--json]", 0, 0, {"all", "json"}, STORE_READ, list},
    {"show", "[ID]", 0, 1, {"format", "json"}, STORE_READ, show},
    {"export", "[ID] [--format markdown|json|atif]", 0, 1, {"format", "json"}, STORE_READ, export},
    {"rm", "ID...", 1, SIZE_MAX, {"", ""}, STORE_CHANGE, remove_all},
};

static bool fits(const struct verb *verb, const struct flags *flags, size_t id_count) {
    for (size_t i = 0; i < flags->count; i++) {
        const struct option *option = flags->items[i].option;
        if (!(option->groups & (OPTIONS_GENERAL | OPTIONS_SANDBOX)) &&
            strcmp(option->name, verb->flags[0]) != 0 &&
            strcmp(option->name, verb->flags[1]) != 0) {
            return false;
        }
    }
    return id_count >= verb->ids_min && id_count <= verb->ids_max;
}

static const struct verb *read_errand(const struct flags *flags, struct errand *errand,
                                      struct err *e) {
    const char *name = flags->words.count > 1 ? flags->words.items[1] : "";
    const struct verb *verb = verbs;

    errand->ids = strv_after(flags->words, 2);
    if (cli_find_project(errand->asked, &errand->project, e) < 0) {
        return NULL;
    }
    while (verb < verbs + COUNT(verbs) && strcmp(verb->name, name) != 0) {
        verb++;
    }
    if (verb == verbs + COUNT(verbs)) {
        err_set(e, -EINVAL, "`hutch session` takes list, show [ID], export [ID] or rm ID...");
    } else if (!fits(verb, flags, errand->ids.count)) {
        err_set(e, -EINVAL, "write: hutch session %s %s", verb->name, verb->usage);
    } else {
        return verb;
    }
    return NULL;
}

static int run(const struct flags *flags, const struct settings *asked) {
    SCOPED(errand) struct errand errand = {asked, console_open(false)};
    const struct notifier notifier = {console_notice, &errand.console};
    struct err e;

    const struct verb *verb = read_errand(flags, &errand, &e);
    if (!verb) {
        return cli_refuse(&e);
    }
    if (asked->dry_run) {
        return 0;
    }
    signal(SIGPIPE, SIG_DFL); /* as any program that is read through `head` */
    int r = store_open(verb->access, NULL, &notifier, &errand.store, &e);
    if (r == 0 || (r == -ENOENT && (verb->run == list || verb->run == remove_all))) {
        r = verb->run(&errand, &e);
    }
    if (r == 0) {
        return 0;
    }
    console_error(&errand.console, e.msg);
    return r == STORE_FAILED ? status_exit_code(STATUS_STORE_ERROR, 0) : EXIT_FAILURE;
}

const struct command command_session = {
    .name = "session",
    .operands = "list|show|export|rm [ID...]",
    .summary = "list, read, export or remove stored conversations",
    .details =
        "The start of an ID will do. With none, show and export take this project's latest.\n"
        "Exit codes: 1 no such conversation, or it is in use; 2 usage_error; 6 store_error.",
    .groups = OPTIONS_STORED | OPTIONS_JSON,
    .run_unloaded = run,
};
