/*
 * Keeps a copy of the current folder in a sandbox, and obeys one word on each line of stdin. The
 * arguments are the runtime, and patterns to hide. It answers with a snapshot's id, or an error.
 *
 *   host      takes a snapshot of the folder
 *   take      takes one of the copy
 *   update    makes the copy what the last `host` was
 *   join      forgets all, as another client would
 *   sh TEXT   runs a command in the copy
 */
#include <signal.h>

#include "core/mem.h"
#include "keeper/keeper.h"
#include "sandbox/shell.h"
#include "snapshot/copy/copy.h"

struct play {
    struct exclusions exclusions;
    struct vault *vault;
    struct camera *camera;
    struct sandbox *sandbox;
    struct copy *copy;
    struct oid host, taken;
};

static void play_drop(struct play *play) {
    copy_drop(&play->copy);
    sandbox_drop(&play->sandbox);
    camera_drop(&play->camera);
    vault_drop(&play->vault);
    exclusions_drop(&play->exclusions);
}

static void print_notice(void *context, const struct notice *notice) {
    (void)context;
    fprintf(stderr, "%s\n", notice->text);
}

static int start(struct play *play, const char *runtime, struct err *e) {
    SCOPED(mem) char *project = realpath(".", NULL);
    SCOPED(shot) struct shot shot = {0};
    struct spec spec = {.runtime = runtime, .project = project, .holds_copy = true};

    spec.gate.folder = project;
    if (vault_open(project, VAULT_CREATE, &play->vault, e) < 0) {
        return e->code;
    }
    play->camera = camera_new(play->vault, &play->exclusions);
    if (camera_take(play->camera, NULL, 0, NULL, &shot, e) < 0 ||
        sandbox_start(&spec, &(struct notifier){print_notice}, NULL, &play->sandbox, e) < 0) {
        return e->code;
    }
    play->host = play->taken = shot.tree;
    return copy_put(play->vault, &play->exclusions, &shot.tree, play->sandbox, NULL, &play->copy,
                    e);
}

static int run(const struct play *play, const char *text, struct err *e) {
    SCOPED(exec_result) struct exec_result result = {0};
    SCOPED(shell) struct shell shell;

    shell_init(&shell, play->sandbox);
    return shell_run(&shell, &(struct shell_command){text}, &result, NULL, e);
}

static int obey(struct play *play, struct span line, struct err *e) {
    SCOPED(shot) struct shot shot = {0};

    if (span_skip(&line, "sh ")) {
        return run(play, line.ptr, e);
    }
    if (span_is(line, "update\n")) {
        return copy_update(play->copy, &play->host, NULL, e);
    }
    if (span_is(line, "join\n")) {
        copy_drop(&play->copy);
        return copy_join(play->vault, &play->exclusions, play->sandbox, NULL, &play->copy, e);
    }
    bool is_host = span_is(line, "host\n");
    if ((is_host ? camera_take(play->camera, &play->host, 1, NULL, &shot, e)
                 : copy_take(play->copy, NULL, &shot, e)) < 0) {
        return e->code;
    }
    play->taken = shot.tree;
    play->host = is_host ? shot.tree : play->host;
    return 0;
}

static void answer(const struct play *play, int r, const struct err *e) {
    char id[OID_TEXT_SIZE];

    oid_format(&play->taken, id);
    puts(r < 0 ? e->msg : id);
    fflush(stdout);
}

int main(int argc, char **argv) {
    SCOPED(play) struct play play = {0};
    SCOPED(mem) char *line = NULL;
    struct err e;
    size_t size = 0;

    signal(SIGPIPE, SIG_IGN);
    if (argc < 2 || strcmp(argv[1], SANDBOX_KEEPER_COMMAND) == 0) {
        return keeper_main(SANDBOX_LEASE_FD);
    }
    for (int i = 2; i < argc; i++) {
        strv_add(&play.exclusions.globs, argv[i]);
    }
    int r = start(&play, argv[1], &e);
    answer(&play, r, &e);
    while (r == 0 && getline(&line, &size, stdin) > 0) {
        answer(&play, obey(&play, span_of(line), &e), &e);
    }
    return r < 0;
}
