/*
 * files.h - files in a sandbox. Paths are absolute; failures carry the errno from inside.
 */
#pragma once

#include "sandbox/request.h"

int sandbox_read(const struct sandbox *sandbox, const char *path, struct output output,
                 const struct cancel *cancel, struct err *e);

/* The output may be longer than was asked for, if the guest is hostile. `out` may be NULL. */
int sandbox_read_part(const struct sandbox *sandbox, struct read_request part, struct output output,
                      struct read_reply *out, const struct cancel *cancel, struct err *e);

/* Adds the file to `into`. It is -EFBIG as soon as that is full. */
int sandbox_read_all(const struct sandbox *sandbox, const char *path, struct buf *into,
                     const struct cancel *cancel, struct err *e);

/* Makes the folders that are missing. If it fails or is cancelled, the file is as it was. */
int sandbox_write(const struct sandbox *sandbox, const char *path, struct span content,
                  const struct cancel *cancel, struct err *e);

int sandbox_edit(const struct sandbox *sandbox, struct edit_request edit, struct edit_reply *out,
                 const struct cancel *cancel, struct err *e);

struct entries {
    struct entry *items;
    size_t count;
    bool more; /* there were more than were asked for, or may be */
    uint64_t unreadable;
    struct buf storage;
};

void entries_drop(struct entries *entries);

/* An operation that takes a search_request. `out` starts zeroed. */
int sandbox_search(const struct sandbox *sandbox, enum operation operation,
                   struct search_request search, struct entries *out, const struct cancel *cancel,
                   struct err *e);

/* As `realpath -m`. The caller frees it. */
int sandbox_resolve(const struct sandbox *sandbox, const char *path, char **out,
                    const struct cancel *cancel, struct err *e);
