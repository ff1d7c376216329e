/*
 * excerpt.h - text files that are to be shown to the model.
 *
 * A project comes from anyone, and must not get a file of the host's sent to a model. So its own
 * files are read through the sandbox, and a path on the host may not leave it by a link.
 */
#pragma once

#include "sandbox/files.h"
#include "session/project.h"

struct excerpt {
    struct buf text; /* UTF-8 with LF line endings */
    bool is_cut;     /* the file goes on beyond the limit */
};

#define EXCERPT_INIT(limit) ((struct excerpt){.text = BUF_INIT(limit)})

static inline void excerpt_drop(struct excerpt *excerpt) {
    buf_drop(&excerpt->text);
}

/* These messages name the path. A missing file is -ENOENT. */
int excerpt_from_host(const struct project *project, const char *path, struct excerpt *out,
                      struct err *e);
int excerpt_from_sandbox(const struct sandbox *sandbox, const char *path,
                         const struct cancel *cancel, struct excerpt *out, struct err *e);

/* As sandbox_search(), but it gives up after a few seconds. */
int excerpt_search(const struct sandbox *sandbox, enum operation operation,
                   struct search_request search, struct entries *out, const struct cancel *cancel,
                   struct err *e);
