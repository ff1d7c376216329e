/*
 * console.h - the one way to stderr and stdout for anything that a person reads.
 *
 * Whatever passes through here is text and nothing else: no escape sequence from a model, a sandbox
 * or a server reaches the terminal. The only ones sent are our own colours, and only to a terminal.
 */
#pragma once

#include "base/notice.h"
#include "core/span.h"

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_BOLD,
    STYLE_ERROR,
};

struct console {
    bool verbose;
    bool is_terminal; /* stderr is, and it can be drawn on */
    bool colours;
    bool shared;      /* stdout goes to the same terminal */
    bool is_exposed;  /* a program inside writes to it as well */
    bool is_raw;      /* and has been lent the terminal, where a newline now only moves down */
    bool is_unread;   /* stderr had no room for the last notice */
    bool mid_line[3]; /* by descriptor */
    bool has_status;  /* a line that the next output replaces */
    int64_t status_at_ms;
    unsigned quarters_told; /* of a download, where there is no terminal */
};

struct console console_open(bool verbose);

/* False if it could not be written. */
bool console_write(struct console *console, int fd, enum style style, struct span text);

/* Takes note of what was written to `fd` from elsewhere, so that our next line starts afresh. */
void console_note_output(struct console *console, int fd, struct span bytes);

void console_end_line(struct console *console, int fd);

/* A whole line on stderr. */
void console_line(struct console *console, enum style style, const char *format, ...) PRINTF(3);

void console_error(struct console *console, const char *message);

/* Shows a passing remark, on a terminal only. */
void console_status(struct console *console, const char *text);

/* For a struct notifier, whose context is the console. */
void console_notice(void *context, const struct notice *notice);

/* The same for a server, whose client need not read its stderr: it then drops the notice. */
void console_notice_if_read(void *context, const struct notice *notice);

/* How many columns a line of stderr has. */
size_t console_width(const struct console *console);
