#include "front/console.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "base/text.h"
#include "core/clock.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/utf8.h"

#define ERASE_LINE "\r\033[K"
#define BAR_WIDTH 24
#define REDRAW_MS 100
#define READER_PATIENCE_MS 1000

struct console console_open(bool verbose) {
    const char *kind = paths_getenv("TERM");
    bool is_terminal = isatty(STDERR_FILENO) && kind && strcmp(kind, "dumb") != 0;
    struct stat out, errors;

    return (struct console){
        .verbose = verbose,
        .is_terminal = is_terminal,
        .colours = is_terminal && !paths_getenv("NO_COLOR"),
        .shared = isatty(STDOUT_FILENO) && fstat(STDOUT_FILENO, &out) == 0 &&
                  fstat(STDERR_FILENO, &errors) == 0 && out.st_rdev == errors.st_rdev,
    };
}

size_t console_width(const struct console *console) {
    struct winsize size;

    bool known = console->is_terminal && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0;
    return known && size.ws_col >= 20 ? size.ws_col : 120;
}

static bool *mid_line(struct console *console, int fd) {
    return &console->mid_line[console->shared ? STDERR_FILENO : fd];
}

static void clear_status(struct console *console) {
    if (console->has_status) {
        fd_write_all(STDERR_FILENO, span_of(ERASE_LINE));
        console->has_status = false;
    }
}

bool console_write(struct console *console, int fd, enum style style, struct span text) {
    static const char *const codes[] = {
        [STYLE_DIM] = "\033[2m", [STYLE_BOLD] = "\033[1m", [STYLE_ERROR] = "\033[31m"};
    SCOPED(buf) struct buf out = BUF_INIT(4 * text.len + 16);
    const char *code = console->colours && fd == STDERR_FILENO ? codes[style] : NULL;
    bool ends_line = span_ends(text, "\n");

    if (text.len == 0) {
        return true;
    }
    clear_status(console);
    buf_add_text(&out, code ? code : "");
    text_add_printable(&out, text);
    buf_truncate(&out, out.len - ends_line);
    buf_add_text(&out, code ? "\033[m" : "");
    buf_add_text(&out, !ends_line ? "" : console->is_raw && isatty(fd) ? "\n\r" : "\n");
    *mid_line(console, fd) = !ends_line;
    return fd_write_all(fd, buf_span(&out)) == 0;
}

void console_note_output(struct console *console, int fd, struct span bytes) {
    if (bytes.len > 0) {
        console->is_exposed = true;
        *mid_line(console, fd) = !span_ends(bytes, "\n");
    }
}

void console_end_line(struct console *console, int fd) {
    clear_status(console);
    if (*mid_line(console, fd)) {
        console_write(console, fd, STYLE_PLAIN, span_of("\n"));
    }
}

void console_line(struct console *console, enum style style, const char *format, ...) {
    char text[2 * KIB];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    size_t len = strlen(text);
    text[len] = '\n';
    console_end_line(console, STDERR_FILENO);
    console_write(console, STDERR_FILENO, style, (struct span){text, len + 1});
}

void console_error(struct console *console, const char *message) {
    console_line(console, STYLE_ERROR, "hutch: %s", message);
}

void console_status(struct console *console, const char *text) {
    if (console->is_terminal) {
        console_end_line(console, STDERR_FILENO);
        console_write(console, STDERR_FILENO, STYLE_DIM,
                      utf8_head(span_of(text), console_width(console) - 1));
        *mid_line(console, STDERR_FILENO) = false;
        console->has_status = true;
    }
}

static void show_progress(struct console *console, const struct notice *notice) {
    static const char filled[] = "########################", empty[] = "------------------------";
    double part =
        notice->total ? (double)MIN(notice->done, notice->total) / (double)notice->total : 0;
    int cells = (int)(part * BAR_WIDTH);
    unsigned quarters = 1 + (unsigned)(part * 4);

    if (console->quarters_told == 0) {
        console_line(console, STYLE_DIM, "hutch: %s", notice->text);
        console->quarters_told = 1;
    }
    if (notice->total == 0) {
        return;
    }
    SCOPED(mem)
    char *bar = xasprintf("[%.*s%.*s] %3d%% of %s", cells, filled, BAR_WIDTH - cells, empty,
                          (int)(part * 100), TEXT_SIZE(notice->total));
    if (console->is_terminal && clock_now_ms() >= console->status_at_ms + REDRAW_MS) {
        console->status_at_ms = clock_now_ms();
        console_status(console, bar);
    } else if (!console->is_terminal && quarters > console->quarters_told) {
        console->quarters_told = quarters;
        console_line(console, STYLE_DIM, "%s", bar);
    }
}

void console_notice(void *context, const struct notice *notice) {
    struct console *console = context;

    if (notice->kind == NOTICE_PROGRESS) {
        show_progress(console, notice);
    } else if (notice->kind == NOTICE_PROGRESS_END) {
        clear_status(console);
        console->quarters_told = 0;
    } else if (notice->kind == NOTICE_OUTPUT) {
        console_line(console, STYLE_DIM, "  %s", notice->text);
    } else if (notice->kind == NOTICE_INFO || console->verbose) {
        console_line(console, STYLE_DIM, "hutch: %s", notice->text);
    }
}

void console_notice_if_read(void *context, const struct notice *notice) {
    struct console *console = context;
    struct pollfd out = {STDERR_FILENO, POLLOUT, 0};

    console->is_unread = poll(&out, 1, console->is_unread ? 0 : READER_PATIENCE_MS) <= 0;
    if (!console->is_unread) {
        console_notice(console, notice);
    }
}
