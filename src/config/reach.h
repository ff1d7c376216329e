/*
 * reach.h - what a project's file or a batch's line, which are not trusted, may do with an option.
 */
#pragma once

#include "config/option.h"

/* For PROJECT_MAY_TIGHTEN: how much the option allows as it stands. More is looser. */
double reach_looseness(const struct option *option, const struct settings *settings);

/* As option_set(), and tells whether the option's reach allows that value. It is set either way. */
int reach_set_untrusted(const struct option *option, struct settings *settings, const char *text,
                        const char *source, bool *is_allowed, struct err *e);
