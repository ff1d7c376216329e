/*
 * shell.h - run a command's text in a fresh shell, and learn where that shell ended up.
 *
 * The text reaches the shell whole, as the value of a variable in a file: it is in no argument
 * list, where its length would be limited and `pkill -f` would find it. On its way out the shell
 * writes its directory and its exports over that file. Options, functions and traps die with it.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"
#include "core/strv.h"
#include "guest/setup.h"

struct shell {
    char path[GUEST_OWN_PATH_SIZE]; /* of the file; "" if there is none */
    struct strv argv;
    struct buf state;
};

void shell_drop(struct shell *shell);

/* Fills shell->argv with what to run. `shell` starts zeroed. The shell of a job tells nothing, and
 * waits for what it has put in the background. */
int shell_prepare(struct shell *shell, const struct place *place, const char *command, bool is_job,
                  struct err *e);

/* After the shell has exited: its directory, with its variables added to `env`. NULL if it did not
 * get to tell, as after `exec` or a kill. `before` is what it was started with. */
const char *shell_collect(struct shell *shell, const struct strv *before, struct strv *env);
