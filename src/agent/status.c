#include "agent/status.h"

#include "base/cancel.h"

static const struct {
    const char *name;
    int exit_code;
} statuses[] = {
    [STATUS_DONE] = {"done", 0},
    [STATUS_CHECK_FAILED] = {"check_failed", 1},
    [STATUS_USAGE_ERROR] = {"usage_error", 2},
    [STATUS_MAX_TURNS] = {"max_turns", 3},
    [STATUS_MODEL_ERROR] = {"model_error", 4},
    [STATUS_INVALID_OUTPUT] = {"invalid_output", 5},
    [STATUS_STORE_ERROR] = {"store_error", 6},
    [STATUS_TIMEOUT] = {"timeout", 124},
    [STATUS_SANDBOX_ERROR] = {"sandbox_error", 125},
    [STATUS_INTERRUPTED] = {"interrupted", 128},
};

const char *status_name(enum status status) {
    return statuses[status].name;
}

bool status_parse(const char *name, enum status *out) {
    for (size_t i = 0; i < COUNT(statuses); i++) {
        if (strcmp(statuses[i].name, name) == 0) {
            *out = (enum status)i;
            return true;
        }
    }
    return false;
}

int status_exit_code(enum status status, int signal_number) {
    return statuses[status].exit_code + (status == STATUS_INTERRUPTED ? signal_number : 0);
}

enum status status_of_failure(int code, enum status otherwise) {
    return code == CANCEL_INTERRUPTED ? STATUS_INTERRUPTED
           : code == CANCEL_EXPIRED   ? STATUS_TIMEOUT
                                      : otherwise;
}
