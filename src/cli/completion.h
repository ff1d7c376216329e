/*
 * completion.h - what the Tab key offers, worked out from the tables of commands and options.
 *
 * The scripts in shells/ know no command or option. Each runs `hutch --complete WORD...` with the
 * words up to the cursor, the last one unfinished or empty. The answer's first line is `files`,
 * `folders`, `programs` or `words`. After `words` come lines of WORD, or WORD, a tab and its
 * meaning. For --name=VALUE, the answer is about VALUE alone.
 */
#pragma once

#include <stddef.h>

#define COMPLETION_QUERY "--complete"

/* Reads no file. `count` is at least 1. Returns the exit code. */
int completion_answer(char *words[], size_t count);
