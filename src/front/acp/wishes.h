/*
 * wishes.h - what an editor asks of a session: its folders and its MCP servers.
 *
 * The editor is the user's own program, so these need no trust. Its servers run on the host, where
 * each call is asked about.
 */
#pragma once

#include "base/notice.h"
#include "config/option.h"

/* Starts zeroed. */
struct wishes {
    char *cwd;
    struct strv folders; /* besides that one */
    json_t *servers;     /* an array, whose members are sound */
};

void wishes_drop(struct wishes *wishes);

/* From the params of session/new, session/load or session/resume. */
int wishes_read(const json_t *params, struct wishes *out, struct err *e);

bool wishes_equal(const struct wishes *a, const struct wishes *b);

/* Adds them to the settings of `cwd`, and to `news` what the model must know of that. The user is
 * told of any that cannot be granted. */
void wishes_grant(const struct wishes *wishes, struct settings *settings,
                  const struct notifier *notifier, struct buf *news);
