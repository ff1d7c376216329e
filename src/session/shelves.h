/*
 * shelves.h - the places where skills are kept, and the finding of them.
 *
 * A skill that cannot be used is skipped with a notice. The user's are read on the host, and each
 * one's own folder is mounted read-only; the project's are read through the sandbox.
 */
#pragma once

#include "session/project.h"
#include "tools/skill.h"

/* The user's, and those of --skills. Adds to the project's mounts. A failure is a usage error. */
int shelves_search_host(const struct settings *settings, struct project *project,
                        const struct notifier *notifier, struct skills *skills, struct err *e);

/* Fails only if it is cancelled or the sandbox is lost. */
int shelves_search_project(const struct sandbox *sandbox, const struct cancel *cancel,
                           struct skills *skills, struct err *e);
