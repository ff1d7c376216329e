/*
 * notice.h - how the layers below a front end tell the user what they are doing. They never print.
 */
#pragma once

#include "core/core.h"

enum notice_kind {
    NOTICE_INFO,     /* a choice that was made for the user */
    NOTICE_DETAIL,   /* shown with -v */
    NOTICE_PROGRESS, /* `done` of `total` bytes; the total may grow, and is 0 while unknown */
    NOTICE_PROGRESS_END,
    NOTICE_OUTPUT, /* a line that --setup or a build has printed */
};

struct notice {
    uint32_t kind;
    const char *text;
    uint64_t done, total;
};

struct notifier {
    void (*notify)(void *context, const struct notice *notice);
    void *context;
};

void notify(const struct notifier *notifier, enum notice_kind kind, const char *format, ...)
    PRINTF(3);
