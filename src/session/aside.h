/*
 * aside.h - what the user does in a conversation's sandbox, and adds to a prompt. Between prompts
 * only.
 */
#pragma once

#include "session/session.h"

/* How the id of a call by aside_run() begins. It proves nothing: a model picks its own ids. */
#define ASIDE_CALL_PREFIX "user_"

/* Replaces the sandbox if it has died. The other functions do that when they meet a dead one, all
 * but aside_complete(), and so fail with SANDBOX_LOST only if the new one dies too. */
int aside_revive(struct session *session, const struct cancel *cancel, struct err *e);

/* Runs the user's own command in the agent's shell. The sink hears of it as of a call of bash, and
 * the model is told with the next prompt. A status other than 0 is no failure, nor is any error
 * that the result tells of, but for a cancel. */
int aside_run(struct session *session, const char *command, const struct cancel *cancel,
              struct err *e);

/* Lends the sandbox to `work`, such as a shell on the user's terminal. What that changes in a copy
 * is kept, and none of it counts as the agent's. */
int aside_lend(struct session *session, int (*work)(void *context, struct err *e), void *context,
               const struct cancel *cancel, struct err *e);

/* These go in front of the next prompt, within the limits of --attach. `name` is for the model to
 * read. Bytes are told apart as text or a picture by their content. */
int aside_attach(struct session *session, const char *name, struct span bytes, struct err *e);

/* Reads a file, or lists a folder, through the sandbox, and attaches that. A relative path starts
 * at the project's root. -ENOENT if there is no such path. */
int aside_mention(struct session *session, const char *path, const struct cancel *cancel,
                  struct err *e);

/* Takes back what has been attached since the last prompt. */
void aside_forget(struct session *session);

/* Mentions each @PATH and @"PATH" in the prompt that exists. Other words with an @ are just words.
 * A notice tells of each, and of one that could not be attached, which is no failure. */
int aside_mention_all(struct session *session, const char *prompt, const struct cancel *cancel,
                      struct err *e);

/* Adds up to `most` of the project's paths that `typed` may mean, the best first. A folder's ends
 * in a slash. They come from the sandbox, and so may hold any byte but NUL. It needs no
 * session, and so may run during a turn. */
int aside_complete(const struct sandbox *sandbox, const char *typed, size_t most, struct strv *out,
                   const struct cancel *cancel, struct err *e);
