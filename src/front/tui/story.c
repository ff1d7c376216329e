#include "front/tui/story.h"

#include <inttypes.h>

#include "base/text.h"
#include "core/clock.h"
#include "core/mem.h"
#include "core/utf8.h"

#define PROMPT_LINES_MAX 30
#define PROMPT_BYTES_MAX (4 * KIB)
#define BAR_COLUMNS 24
#define INDENT 2
#define DOT_COLUMNS 3

void story_drop(struct story *story) {
    rows_drop(&story->finished);
    markdown_drop(&story->prose);
    card_drop(&story->card);
}

static void end_prose(struct story *story) {
    if (story->prose) {
        markdown_finish(story->prose, &story->finished);
        markdown_drop(&story->prose);
        story->is_in_notes = false;
    }
}

struct rows *story_begin_block(struct story *story) {
    end_prose(story);
    rows_end(&story->finished);
    story->is_in_notes = false;
    return &story->finished;
}

static struct rows *begin_note(struct story *story) {
    if (!story->is_in_notes) {
        rows_end(&story->finished);
        story->is_in_notes = true;
    }
    return &story->finished;
}

void story_note(struct story *story, unsigned ink, const char *format, ...) {
    char text[2 * KIB];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    rows_add_wrapped(begin_note(story), ink, span_of(text), 0);
}

static void tell_prose(struct story *story, struct span text, bool is_reasoning) {
    if (!story->prose || story->is_reasoning != is_reasoning) {
        if (span_trim(text).len == 0) {
            return;
        }
        while (span_skip(&text, "\n")) {
        }
        story_begin_block(story);
        story->prose = markdown_new(is_reasoning ? INK_DIM | INK_ITALIC : INK_PLAIN);
        story->is_reasoning = is_reasoning;
    }
    story->activity = is_reasoning ? "Thinking" : "Writing";
    story->is_in_notes = false;
    markdown_feed(story->prose, text, &story->finished);
}

static void tell_prompt(struct story *story, struct span text) {
    struct rows *rows = story_begin_block(story);
    struct span head = utf8_head(text, PROMPT_BYTES_MAX), rest = head, line;

    for (size_t i = 0; i < PROMPT_LINES_MAX; i++) {
        span_split(&rest, '\n', &line);
    }
    head.len -= rest.len;
    rows_add(rows, INK_ACCENT | INK_BOLD, span_of(STORY_PROMPT_MARK));
    rows_add_wrapped(rows, INK_BOLD, head, INDENT);
    if (head.len < text.len) {
        rows_printf(rows, INK_DIM, "  … and %s more", TEXT_SIZE(text.len - head.len));
        rows_end(rows);
    }
}

static void tell_result(struct story *story, const struct event *result) {
    if (story->card) {
        card_draw_finished(story->card, result, clock_now_ms() - story->card_began_ms,
                           story_begin_block(story));
        card_drop(&story->card);
    }
    story->activity = "Working";
}

static void tell_call(struct story *story, const struct tool_call *call) {
    story_settle(story);
    story->card = card_new(call);
    story->card_began_ms = clock_now_ms();
    story->activity = "Running";
}

void story_settle(struct story *story) {
    end_prose(story);
    story->is_downloading = false;
    tell_result(story,
                &(struct event){EVENT_TOOL_RESULT, span_of("It did not end."), .is_error = true});
}

static void tell_notice(struct story *story, const struct notice *notice) {
    if (notice->kind == NOTICE_PROGRESS) {
        if (!story->is_downloading) {
            story_note(story, INK_DIM, "%s", notice->text);
            story->is_downloading = true;
        }
        story->done_bytes = MIN(notice->done, notice->total);
        story->total_bytes = notice->total;
    } else if (notice->kind == NOTICE_PROGRESS_END) {
        story->is_downloading = false;
    } else if (notice->kind == NOTICE_OUTPUT) {
        rows_printf(begin_note(story), INK_DIM, "  %s", notice->text);
        rows_end(&story->finished);
    } else if (notice->kind == NOTICE_INFO || story->verbose) {
        story_note(story, INK_DIM, "%s", notice->text);
    }
}

static struct strv describe_start(const struct event_start *start, const char *project) {
    struct strv parts = {0};

    strv_push(&parts,
              xasprintf("%s (%s)", start->runtime, *start->image ? start->image : "--connect"));
    strv_push(&parts, strcmp(start->mount, "none") == 0
                          ? xstrdup("no project")
                          : xasprintf("%s (%s)", project, start->mount));
    strv_add(&parts, start->network);
    return parts;
}

/* Whether they fit on the current row, each behind its dot. */
static bool has_room_for(const struct rows *rows, char *const *parts, size_t count) {
    SCOPED(buf) struct buf unused = ROWS_BUF_INIT;
    size_t column = rows->width;

    for (size_t i = 0; i < count; i++) {
        column = rows_spell(&unused, span_of(parts[i]), column + DOT_COLUMNS);
    }
    return column <= rows->columns;
}

/* The project goes by its last name alone where its path would not fit. If that is not enough, the
 * line breaks between two parts. */
static void tell_start(struct story *story, const struct event_start *start) {
    struct rows *rows = story_begin_block(story);
    const char *path = start->project ? start->project : "", *name = strrchr(path, '/');
    SCOPED(strv) struct strv whole = describe_start(start, path);
    SCOPED(strv) struct strv brief = describe_start(start, name && name[1] ? name + 1 : path);

    rows_add(rows, INK_ACCENT | INK_BOLD, span_of("hutch "));
    rows_add(rows, INK_BOLD, span_of(start->model));
    const struct strv *parts = has_room_for(rows, whole.items, whole.count) ? &whole : &brief;
    for (size_t i = 0; i < parts->count; i++) {
        if (has_room_for(rows, &parts->items[i], 1)) {
            rows_add(rows, INK_DIM, span_of(" · "));
        } else {
            rows_end(rows);
            rows_pad(rows, INDENT);
        }
        rows_add(rows, INK_DIM, span_of(parts->items[i]));
    }
    rows_end(rows);
    story->refusals = (struct refusals){.has_commands = true};
}

static void tell_mishap(struct story *story, const struct event *event) {
    SCOPED(buf) struct buf lines = ROWS_BUF_INIT;

    story->refusals.hindrance = event->hindrance;
    refusals_describe(&story->refusals, event->record, &lines);
    if (lines.len > 0) {
        rows_add_wrapped(begin_note(story), INK_WARNING, buf_span(&lines), 0);
    }
}

static void tell_compaction(struct story *story, const struct event_compaction *compaction) {
    story_note(story, INK_DIM,
               "Compacted the conversation from about %" PRIu64 " tokens to %" PRIu64 " (%s)",
               compaction->before_tokens, compaction->after_tokens, compaction->method);
    if (compaction->is_squeezed) {
        story_note(story, INK_WARNING,
                   "The model's window is too small for all earlier prompts, attachments and "
                   "instructions, so some were shortened");
    }
}

/* Whatever is not a piece of the reply ends it. */
static void tell_of_model(struct story *story, const struct event *event) {
    end_prose(story);
    story->activity = event->type == EVENT_SUMMARISING ? "Summarising"
                      : event->type == EVENT_RETRY     ? "Trying again"
                      : event->type == EVENT_REQUEST   ? "Waiting for the model"
                                                       : "Working";
    if (event->type == EVENT_RETRY) {
        story_note(story, INK_WARNING, "%.*s", SPAN_ARG(event->text));
    } else if (event->type == EVENT_COMPACTION) {
        tell_compaction(story, event->compaction);
    }
}

void story_tell(struct story *story, const struct event *event) {
    switch (event->type) {
    case EVENT_NOTICE:
        tell_notice(story, event->notice);
        break;
    case EVENT_START:
        tell_start(story, event->start);
        break;
    case EVENT_PROMPT:
        story_settle(story);
        tell_prompt(story, event->text);
        break;
    case EVENT_TEXT:
    case EVENT_REASONING:
        tell_prose(story, event->text, event->type == EVENT_REASONING);
        break;
    case EVENT_REQUEST:
    case EVENT_RETRY:
    case EVENT_USAGE:
    case EVENT_SUMMARISING:
    case EVENT_COMPACTION:
        tell_of_model(story, event);
        break;
    case EVENT_TOOL_CALL:
        tell_call(story, event->call);
        break;
    case EVENT_TOOL_OUTPUT:
        if (story->card) {
            card_add_output(story->card, event->text);
        }
        break;
    case EVENT_TOOL_RESULT:
        tell_result(story, event);
        break;
    case EVENT_MISHAP:
        tell_mishap(story, event);
        break;
    }
}

static void draw_download(const struct story *story, struct rows *passing) {
    double part = (double)story->done_bytes / (double)story->total_bytes;

    rows_pad(passing, INDENT);
    for (int i = 0; i < BAR_COLUMNS; i++) {
        bool is_done = i < (int)(part * BAR_COLUMNS);
        rows_add(passing, is_done ? INK_ACCENT : INK_DIM, span_of(is_done ? "━" : "─"));
    }
    rows_printf(passing, INK_DIM, " %d%% of %s", (int)(part * 100), TEXT_SIZE(story->total_bytes));
    rows_end(passing);
}

void story_draw(const struct story *story, struct rows *passing) {
    if (story->prose) {
        markdown_preview(story->prose, passing);
    }
    if (story->card) {
        rows_end(passing);
        card_draw_running(story->card, "○", passing);
    }
    if (story->is_downloading && story->total_bytes > 0) {
        draw_download(story, passing);
    }
}
