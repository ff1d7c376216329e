/*
 * core.h - the few macros that every file uses, and the libc calls that none may.
 */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* For "%zu %s": a limit as the manual gives it, such as "32 KiB" or "64 MiB". */
#define LIMIT_ARG(bytes) (bytes) / ((bytes) % MIB ? KIB : MIB), (bytes) % MIB ? "KiB" : "MiB"

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define VPRINTF(format_index) __attribute__((format(printf, format_index, 0)))

/* Calls KIND_drop(&variable) when the variable leaves scope. Initialise it where declared. */
#define SCOPED(kind) __attribute__((cleanup(kind##_drop)))

/* Each of these overruns a buffer, hides an error or hands text to a shell. */
#undef strcpy
#undef strcat
#undef strncpy
#undef sprintf
#define strcpy(...) banned_strcpy
#define strcat(...) banned_strcat
#define strncpy(...) banned_strncpy
#define sprintf(...) banned_sprintf
#define strtok(...) banned_strtok
#define atoi(...) banned_atoi
#define system(...) banned_system
#define popen(...) banned_popen
