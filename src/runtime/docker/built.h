/*
 * built.h - which images hutch has built and when each was last used, so that old ones can go.
 *
 * Each has an empty file in builds/ of the data folder, named for its tag; its time is the last
 * use. So the builds of others who share the engine are never touched.
 */
#pragma once

#include "base/cancel.h"
#include "base/notice.h"

#define BUILT_KEPT_DAYS 7

/* `image` is a recipe's. A failure only means that it will stay. */
void built_note_use(const char *image);

struct built_order {
    bool takes_recent, is_dry_run;
    const struct notifier *notifier;
    const struct cancel *cancel;
};

/* Removes the old ones from hutch's store and from the engine, and counts them. An engine is asked
 * only if there are any, and keeps what a container uses. The store's files are left to
 * image_collect(). */
int built_prune(const struct built_order *order, size_t *count, struct err *e);
