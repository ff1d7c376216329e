/*
 * copying.h - when a project goes into its sandbox as a copy, and what follows for the mounts.
 *
 * Nothing is ever bound on an engine that is far: a path there is another machine's, whatever its
 * name. What is read-only is carried over instead, and what is writable is refused.
 */
#pragma once

#include "session/project.h"

/* Whether the settings lead to an external sandbox, a pod, or an engine that is not behind a local
 * socket. */
bool copying_engine_is_remote(const struct settings *settings);

/* Sets is_copied and applies_itself, and says why if no copy was asked for. */
void copying_choose(struct project *project, const struct notifier *notifier);

/* Refuses a mount that would show a hidden path, or that a far engine cannot be given. */
int copying_check_mounts(const struct project *project, struct err *e);

/* For an engine that turns out to be far: takes the project's own mounts out again, and does all of
 * the above. */
int copying_fall_back(struct project *project, const struct notifier *notifier, struct err *e);

/* Refuses to show a resumed conversation the whole project, if its last turn had paths hidden, and
 * to apply unasked what it has left waiting. */
int copying_check_past(const struct project *project, const char *id, struct err *e);

/* Whether --hide covers a real path on the host. */
bool copying_hides(const struct project *project, const char *path);

/* The mount as its runtime is to make it. */
struct mount copying_adapt(const struct project *project, struct mount mount);

/* Fills the folders that copying_adapt() has left empty. */
int copying_carry(const struct project *project, const struct sandbox *sandbox,
                  const struct cancel *cancel, struct err *e);
