/*
 * roster.h - stored conversations as a table. Their titles are not trusted.
 */
#pragma once

#include "base/json.h"

/* A summary's time, in the user's time zone. */
void roster_add_time(struct buf *out, const char *iso);

/* Of the first `most` summaries, which are as in store/catalog.h. */
void roster_add_table(struct buf *out, const json_t *summaries, size_t most, bool names_projects);
