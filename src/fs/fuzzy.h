/*
 * fuzzy.h - how well a path fits what someone has typed of it. No I/O.
 */
#pragma once

#include "core/span.h"

#define FUZZY_NO_MATCH UINT64_MAX

/* The lower, the better. Best is a name that starts as typed, in the folder that was typed; then
 * one elsewhere, then a path that holds the text, then one that holds its letters in order. Among
 * equals, hidden and long paths come later. ASCII letters match in either case. A folder's path
 * ends in a slash. */
uint64_t fuzzy_rank(struct span typed, struct span path);
