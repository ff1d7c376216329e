/*
 * operations.h - what a worker can be asked to do. wire/message.h gives each one's messages.
 */
#pragma once

#include "guest/call.h"

/* changes.c */
int serve_scan(struct call *call, struct codec *request, struct err *e);

/* complete.c */
int serve_complete(struct call *call, struct codec *request, struct err *e);

/* exec.c */
int serve_exec(struct call *call, struct codec *request, struct err *e);

/* files.c */
int serve_write(struct call *call, struct codec *request, struct err *e);
int serve_edit(struct call *call, struct codec *request, struct err *e);

/* names.c */
int serve_stat(struct call *call, struct codec *request, struct err *e);
int serve_resolve(struct call *call, struct codec *request, struct err *e);
int serve_mkdir(struct call *call, struct codec *request, struct err *e);
int serve_remove(struct call *call, struct codec *request, struct err *e);

enum entry_kind entry_kind_of(mode_t mode);

/* Fills in what SEARCH_DETAILED asks for. False with errno set if there is no such entry. */
bool entry_describe(struct entry *entry, int dir_fd, const char *name, bool follows);

/* read.c */
int serve_read(struct call *call, struct codec *request, struct err *e);

/* search.c */
int serve_list(struct call *call, struct codec *request, struct err *e);
int serve_glob(struct call *call, struct codec *request, struct err *e);
int serve_grep(struct call *call, struct codec *request, struct err *e);

/* transfer.c */
int serve_put(struct call *call, struct codec *request, struct err *e);
int serve_get(struct call *call, struct codec *request, struct err *e);

static inline int malformed_request(struct err *e) {
    return err_set(e, -EPROTO, "the sandbox got a malformed request");
}
