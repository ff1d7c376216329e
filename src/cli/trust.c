#include "config/trust.h"
#include "cli/command.h"
#include "cli/common.h"
#include "config/settings.h"
#include "core/fd.h"
#include "core/mem.h"
#include "front/console.h"

#define DECLINED 1

struct dialogue {
    struct console console;
    bool asks;
};

/* A question must not be parted from what it is about, wherever stdout goes. */
PRINTF(2) static void say(struct dialogue *dialogue, const char *format, ...) {
    SCOPED(mem) char *text = NULL;
    va_list args;

    va_start(args, format);
    if (vasprintf(&text, format, args) < 0) {
        abort();
    }
    va_end(args);
    console_write(&dialogue->console, dialogue->asks ? STDERR_FILENO : STDOUT_FILENO, STYLE_PLAIN,
                  span_of(text));
}

static bool consents(struct dialogue *dialogue) {
    char line[64];

    if (!dialogue->asks) {
        return true;
    }
    say(dialogue, "Trust this file? [y/N] ");
    struct span answer = span_trim(span_of(fgets(line, sizeof line, stdin) ? line : ""));
    return span_is_nocase(answer, "y") || span_is_nocase(answer, "yes");
}

static int give(struct dialogue *dialogue, const struct settings *asked, struct err *e) {
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    SCOPED(project_file) struct project_file file = PROJECT_FILE_INIT(asked->working_dir);
    enum trust trust = TRUST_NONE;

    if (settings_load_users(&settings, e) < 0 || project_file_apply(&file, &settings, e) < 0) {
        return e->code == -ENOENT ? err_set(e, e->code, "there is no %s to trust", file.path)
                                  : e->code;
    }
    if (file.demands.count == 0) {
        say(dialogue, "Nothing in %s needs trust.\n", file.path);
        return 0;
    }
    if (trust_check(file.project, buf_span(&file.text), &trust, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *demands = project_file_list_demands(&file);
    say(dialogue, "%s", demands);
    if (trust == TRUST_GIVEN) {
        say(dialogue, "It is trusted already; `hutch trust --revoke` takes that back.\n");
        return 0;
    }
    if (trust == TRUST_CHANGED) {
        say(dialogue, "It has changed since you trusted it.\n");
    }
    if (asked->dry_run || !consents(dialogue)) {
        say(dialogue, "Not trusted.\n");
        return asked->dry_run ? 0 : DECLINED;
    }
    if (trust_give(file.project, buf_span(&file.text), e) < 0) {
        return e->code;
    }
    say(dialogue, "Trusted, until it changes or you run `hutch trust --revoke`.\n");
    return 0;
}

/* The file is not read: it may be broken by now, or gone. */
static int take_back(struct dialogue *dialogue, const struct settings *asked, struct err *e) {
    SCOPED(mem) char *project = NULL;

    if (cli_find_project(asked, &project, e) < 0) {
        return e->code;
    }
    int r = asked->dry_run ? 0 : trust_revoke(project, e);
    if (r >= 0 && !asked->dry_run) {
        say(dialogue, "%s/" PROJECT_CONFIG " %s trusted.\n", project,
            r > 0 ? "is no longer" : "was not");
    }
    return MIN(r, 0);
}

static int run(const struct flags *flags, const struct settings *asked) {
    struct dialogue dialogue = {console_open(false), isatty(STDIN_FILENO)};
    struct err e;

    (void)flags;
    int r = asked->config
                ? err_set(&e, -EINVAL, "a file that you name with --config needs no trust")
            : asked->revoke ? take_back(&dialogue, asked, &e)
                            : give(&dialogue, asked, &e);
    return r < 0 ? cli_refuse(&e) : r;
}

const struct command command_trust = {
    .name = "trust",
    .summary = "accept this project's " PROJECT_CONFIG,
    .details = "Shows what in the file could widen the sandbox or redirect a key, and on a\n"
               "terminal asks. Trust holds for these exact bytes, in this folder alone.",
    .groups = OPTIONS_TRUST,
    .meanings = {{"dry-run", "only show what the file asks for"}},
    .run_unloaded = run,
};
