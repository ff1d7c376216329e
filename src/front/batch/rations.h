/*
 * rations.h - the open files and memory mappings that a batch needs.
 */
#pragma once

#include "core/err.h"

/* Raises the limit on open files for `jobs` tasks at a time. If either limit is still too low, it
 * fails and says how many would fit. */
int rations_secure(size_t jobs, struct err *e);
