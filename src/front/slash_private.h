/*
 * slash_private.h - what the parts of slash.h share.
 */
#pragma once

#include "front/slash.h"

/* slash_changes.c */
extern const struct slash slash_diff, slash_undo, slash_apply;

/* slash_model.c */
extern const struct slash slash_model, slash_compact, slash_skills;

/* slash_net.c */
extern const struct slash slash_net;

/* Splits operands at blanks. Quotes of either kind, and backslashes, work as in a shell. */
int slash_words(const char *operands, struct strv *out, struct err *e);

/* Fails, and says how the command is written. */
int slash_refuse(const struct slash *command, struct err *e);
