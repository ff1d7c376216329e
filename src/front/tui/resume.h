/*
 * resume.h - /resume: leave this conversation for a stored one.
 */
#pragma once

#include "front/tui/talk.h"

/* `prefix` starts the id of any project's conversation. With none, this project's are offered. One
 * that is not there, or is in use, costs the open one nothing. */
int resume_run(struct talk *talk, const char *prefix, struct err *e);
