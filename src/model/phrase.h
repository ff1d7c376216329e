/*
 * phrase.h - look for words in a server's error, which is all that most servers give. No I/O.
 *
 * Case is ignored. A list ends with NULL.
 */
#pragma once

#include "core/core.h"

#define PHRASES(...) ((const char *const[]){__VA_ARGS__, NULL})

bool phrase_any(const char *text, const char *const phrases[]);

/* The number after the first lead that has one, and its punctuation; else 0. It may be written
 * 128,000. */
uint64_t phrase_number(const char *text, const char *const leads[]);
