#include "front/narrator.h"

#include <inttypes.h>
#include <unistd.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "front/approval.h"
#include "front/gist.h"
#include "front/question.h"
#include "tools/bash.h"

#define CALL_LINES 4
#define RESULT_LINES 7
#define VERBOSE_LINES 200

void narrator_drop(struct narrator *narrator) {
    buf_drop(&narrator->held);
}

static size_t count_lines(struct span text) {
    struct span line;
    size_t count = 0;

    while (span_split(&text, '\n', &line)) {
        count++;
    }
    return count;
}

/* Shows the first and the last lines, each cut to the screen. `lead` stands before the first. */
static void excerpt(struct console *console, enum style style, const char *lead, struct span text,
                    size_t lines_max) {
    size_t count = count_lines(text);
    size_t room = MAX(console_width(console), strlen(lead) + 20) - strlen(lead) - 4;
    struct span line;

    if (console->verbose) {
        lines_max = VERBOSE_LINES;
        room = KIB;
    }
    size_t hidden = count > lines_max ? count - lines_max + 1 : 0;
    for (size_t i = 0; span_split(&text, '\n', &line); i++, lead = "  ") {
        struct span shown = utf8_head(line, room);
        if (i < lines_max / 2 || i >= lines_max / 2 + hidden) {
            shown.len -= span_ends(shown, "\r");
            console_line(console, style, "%s%.*s%s", lead, SPAN_ARG(shown),
                         line.len > room ? "..." : "");
        } else if (i == lines_max / 2) {
            console_line(console, STYLE_DIM, "  ... %zu more lines", hidden);
        }
    }
}

static void tell_held(struct narrator *narrator) {
    console_write(narrator->console, STDERR_FILENO, STYLE_PLAIN,
                  span_trim(buf_span(&narrator->held)));
    buf_clear(&narrator->held);
}

static void tell_call(struct narrator *narrator, const struct tool_call *call) {
    SCOPED(gist) struct gist gist = gist_of(call);
    SCOPED(buf) struct buf words = BUF_INIT(2 * MIB);
    bool is_command = strcmp(call->name, "bash") == 0;

    tell_held(narrator);
    if (!is_command) {
        buf_printf(&words, "%s%s", call->name, *gist.subject ? " " : "");
    }
    buf_add_text(&words, gist.subject);
    excerpt(narrator->console, STYLE_BOLD, is_command ? "$ " : "* ", buf_span(&words), CALL_LINES);
}

static void tell_result(struct console *console, const struct event *event) {
    excerpt(console, event->is_error ? STYLE_ERROR : STYLE_DIM, "  ", event->text, RESULT_LINES);
}

/* What a result has beyond the output is on its last line. */
static void tell_aside_result(struct narrator *narrator, const struct event *event) {
    struct console *console = narrator->console;
    const char *newline = memrchr(event->text.ptr, '\n', event->text.len);
    struct span last =
        span_after(event->text, newline ? (size_t)(newline + 1 - event->text.ptr) : 0);

    console_end_line(console, STDOUT_FILENO);
    if (narrator->aside_bytes + KIB > BASH_PROGRESS_MAX) {
        console_line(console, STYLE_DIM, "hutch: that is too much to show. In short:");
        tell_result(console, event);
    } else if (event->is_error || span_starts(last, "[exit status ")) {
        console_line(console, STYLE_ERROR, "%.*s", SPAN_ARG(last));
    }
}

static void tell_aside(struct narrator *narrator, const struct event *event) {
    if (event->type == EVENT_TOOL_CALL) {
        narrator->aside_bytes = 0;
    } else if (event->type == EVENT_TOOL_OUTPUT) {
        narrator->aside_bytes += event->text.len;
        console_write(narrator->console, STDOUT_FILENO, STYLE_PLAIN, event->text);
    } else {
        tell_aside_result(narrator, event);
    }
}

static void tell_of_call(struct narrator *narrator, const struct event *event) {
    if (narrator->is_aside) {
        tell_aside(narrator, event);
    } else if (event->type == EVENT_TOOL_CALL) {
        tell_call(narrator, event->call);
    } else if (event->type == EVENT_TOOL_RESULT) {
        tell_result(narrator->console, event);
    }
}

static void tell_text(struct narrator *narrator, struct span text) {
    if (narrator->is_thinking) {
        console_end_line(narrator->console, STDERR_FILENO);
        narrator->is_thinking = false;
    }
    while (!narrator->has_spoken && span_skip(&text, "\n")) {
    }
    narrator->has_spoken |= text.len > 0;
    if (narrator->text_fd >= 0) {
        console_write(narrator->console, narrator->text_fd, STYLE_PLAIN, text);
    } else {
        buf_add(&narrator->held, text);
    }
}

static void tell_reasoning(struct narrator *narrator, struct span text) {
    if (narrator->console->is_terminal || narrator->console->verbose) {
        console_write(narrator->console, STDERR_FILENO, STYLE_DIM, text);
        narrator->is_thinking = true;
    }
}

static void end_reply(struct narrator *narrator) {
    console_end_line(narrator->console, STDOUT_FILENO);
    console_end_line(narrator->console, STDERR_FILENO);
    narrator->has_spoken = narrator->is_thinking = false;
}

static void tell_start(struct console *console, const struct event_start *start) {
    bool mounted = strcmp(start->mount, "none") != 0;
    SCOPED(mem)
    char *where = *start->image ? xasprintf("a %s sandbox (%s)", start->runtime, start->image)
                                : xasprintf("the %s sandbox", start->runtime);

    console_line(console, STYLE_DIM, "hutch: %s in %s, %s%s, %s", start->model, where,
                 mounted ? start->project : "no project",
                 strcmp(start->mount, "ro") == 0     ? " read-only"
                 : strcmp(start->mount, "copy") == 0 ? " as a copy"
                                                     : "",
                 start->network);
}

static void tell_compaction(struct console *console, const struct event_compaction *compaction) {
    console_line(console, STYLE_DIM,
                 "hutch: compacted the conversation from about %" PRIu64 " tokens to %" PRIu64
                 " (%s)",
                 compaction->before_tokens, compaction->after_tokens, compaction->method);
    if (compaction->is_squeezed) {
        console_error(console,
                      "the model's window is too small for all earlier prompts, attachments "
                      "and instructions, so some were shortened");
    }
}

static void tell_usage(struct console *console, const struct usage *usage) {
    if (console->verbose) {
        console_line(console, STYLE_DIM, "hutch: %" PRIu64 " tokens in, %" PRIu64 " out",
                     usage->request_tokens, usage->response_tokens);
    }
}

static void tell_of_reply(struct narrator *narrator, const struct event *event) {
    struct console *console = narrator->console;

    if (event->type == EVENT_REQUEST) {
        buf_clear(&narrator->held);
        console_status(console, "waiting for the model...");
    } else if (event->type == EVENT_TEXT) {
        tell_text(narrator, event->text);
    } else if (event->type == EVENT_REASONING) {
        tell_reasoning(narrator, event->text);
    } else if (event->type == EVENT_RETRY) {
        end_reply(narrator);
        buf_clear(&narrator->held);
        console_line(console, STYLE_DIM, "hutch: %.*s", SPAN_ARG(event->text));
    } else {
        end_reply(narrator);
        tell_usage(console, event->usage);
    }
}

void narrator_tell(void *context, const struct event *event) {
    struct narrator *narrator = context;
    struct console *console = narrator->console;

    switch (event->type) {
    case EVENT_NOTICE:
        console_notice(console, event->notice);
        break;
    case EVENT_START:
        tell_start(console, event->start);
        break;
    case EVENT_REQUEST:
    case EVENT_TEXT:
    case EVENT_REASONING:
    case EVENT_RETRY:
    case EVENT_USAGE:
        tell_of_reply(narrator, event);
        break;
    case EVENT_SUMMARISING:
        console_status(console, "summarising the conversation...");
        break;
    case EVENT_COMPACTION:
        tell_compaction(console, event->compaction);
        break;
    case EVENT_TOOL_CALL:
    case EVENT_TOOL_OUTPUT:
    case EVENT_TOOL_RESULT:
        tell_of_call(narrator, event);
        break;
    case EVENT_MISHAP:
        narrator->refusals.hindrance = event->hindrance;
        refusals_tell(&narrator->refusals, console, event->record);
        break;
    case EVENT_PROMPT:
        break;
    }
}

static int ask(void *narrator, const char *target, const struct cancel *cancel, struct err *e) {
    return question_ask(((struct narrator *)narrator)->console, target, cancel, e);
}

static int approve(void *context, const struct tool_call *call, struct approval *out,
                   const struct cancel *cancel, struct err *e) {
    struct narrator *narrator = context;

    tell_held(narrator);
    return approval_ask(narrator->console, call, out, cancel, e);
}

struct event_sink narrator_sink(struct narrator *narrator) {
    return question_is_possible() ? (struct event_sink){narrator_tell, narrator, ask, approve}
                                  : (struct event_sink){narrator_tell, narrator};
}
