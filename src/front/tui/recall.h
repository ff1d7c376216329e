/*
 * recall.h - the prompts that were typed in a project, kept for the next time.
 *
 * docs/keys.md has the file's format. Any number of hutches may share it.
 */
#pragma once

#include "config/option.h"

struct recall {
    struct strv prompts; /* the oldest first */
    char *path;          /* NULL if they are not kept */
    char *project;
    char conversation[16]; /* the owner keeps its id here, for recall_forget() */
    struct matcher *hidden;
};

/* Never fails: what cannot be read or written costs only the history. Nothing is written with
 * --no-store, and keys and secrets never are. `project` is a real path. */
struct recall recall_open(const struct settings *settings, const char *project);
void recall_drop(struct recall *recall);

void recall_add(struct recall *recall, const char *prompt);

/* Removes a conversation's prompts from every project's file. */
int recall_forget(const char *conversation, struct err *e);
