/*
 * catalog.h - which conversations there are.
 *
 * A summary is one object of `hutch session list --json`. Its members are a promise to scripts.
 */
#pragma once

#include "store/store.h"

/* For a SELECT: a column of milliseconds, as an ISO 8601 time. */
#define CATALOG_TIME(column) "strftime('%Y-%m-%dT%H:%M:%fZ', " column " / 1000.0, 'unixepoch')"

/* A run that never said how it ended, and that nobody holds. */
#define CATALOG_KILLED "killed"

/* Adds the summaries of a project's conversations, or of all for NULL, the latest first. After a
 * failure it has added those that could be read. */
int catalog_list(struct store *store, const char *project, json_t *summaries, struct err *e);

/* The conversation whose id starts with `prefix` or, for NULL, the project's latest. -ENOENT if
 * there is none, and -EINVAL if there are several. */
int catalog_find(struct store *store, const char *prefix, const char *project, json_t **summary,
                 struct err *e);

/* Holds an id that no conversation has: `id` itself, unless that is empty or taken. */
int catalog_reserve(struct store *store, char *id, size_t size, struct err *e);

/* -EBUSY if another holds it. Copies of its text may remain in the files until they are purged. */
int catalog_remove(struct store *store, const char *id, struct err *e);

/* Rewrites the file with only what is in use, and empties the log. */
int catalog_purge(struct store *store, struct err *e);

/* The "usage" and "sandbox" members, from a row that has their columns. */
json_t *catalog_usage(const json_t *row);
json_t *catalog_sandbox(const json_t *row);
