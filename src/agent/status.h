/*
 * status.h - how a run ended. The names and exit codes are a promise to scripts.
 */
#pragma once

#include "core/core.h"

enum status {
    STATUS_DONE,
    STATUS_CHECK_FAILED,
    STATUS_USAGE_ERROR,
    STATUS_MAX_TURNS,
    STATUS_MODEL_ERROR,
    STATUS_INVALID_OUTPUT,
    STATUS_STORE_ERROR,
    STATUS_TIMEOUT,
    STATUS_SANDBOX_ERROR,
    STATUS_INTERRUPTED,
};

const char *status_name(enum status status);

bool status_parse(const char *name, enum status *out);

/* `signal_number` counts for STATUS_INTERRUPTED only. */
int status_exit_code(enum status status, int signal_number);

/* The status for a failure's code: a cancel token's own, or else `otherwise`. */
enum status status_of_failure(int code, enum status otherwise);
