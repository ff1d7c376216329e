#include "front/diff.h"

#include <unistd.h>

#include "base/paths.h"
#include "base/text.h"
#include "core/mem.h"
#include "snapshot/merge/patch.h"
#include "snapshot/tally.h"

#define LINE_BYTES_MAX (SIZE_MAX / 16) /* it is made of what is in memory already */
#define LISTED_MAX 40

static int put(struct span bytes, struct err *e) {
    return fwrite(bytes.ptr, 1, bytes.len, stdout) == bytes.len ? 0 : err_sys(e, "write to stdout");
}

static int flush(struct err *e) {
    return fflush(stdout) == 0 ? 0 : err_sys(e, "write to stdout");
}

static int write_exact(void *context, enum patch_part part, struct span line, struct err *e) {
    (void)context;
    (void)part;
    return put(line, e);
}

/* The newline is kept apart, so that a carriage return before it shows. */
static int write_readable(void *has_colours, enum patch_part part, struct span line,
                          struct err *e) {
    static const char *const codes[PATCH_BINARY + 1] = {[PATCH_HEADER] = "\033[1m",
                                                        [PATCH_HUNK] = "\033[36m",
                                                        [PATCH_ADDED] = "\033[32m",
                                                        [PATCH_REMOVED] = "\033[31m"};
    SCOPED(buf) struct buf out = BUF_INIT(LINE_BYTES_MAX);
    const char *code = *(const bool *)has_colours ? codes[part] : NULL;

    buf_add_text(&out, code ? code : "");
    text_add_printable(&out, span_head(line, line.len - span_ends(line, "\n")));
    buf_add_text(&out, code ? "\033[m\n" : "\n");
    return put(buf_span(&out), e);
}

int diff_print(const struct changes_view *view, bool colours, struct err *e) {
    const char *kind = paths_getenv("TERM");
    bool is_for_reading = colours || isatty(STDOUT_FILENO);
    struct patch_sink sink = {is_for_reading ? write_readable : write_exact, &colours};

    colours |= kind && strcmp(kind, "dumb") != 0 && !paths_getenv("NO_COLOR");
    if (view->changes.count > 0 &&
        patch_write(view->vault, &view->changes, is_for_reading ? PATCH_NAME_BINARIES : 0, sink,
                    e) < 0) {
        return e->code;
    }
    return flush(e);
}

static int collect(void *out, enum patch_part part, struct span line, struct err *e) {
    (void)part;
    return buf_add(out, line) ? 0 : err_set(e, -EFBIG, "the diff is too large to show");
}

int diff_add_patch(const struct changes_view *view, struct buf *out, struct err *e) {
    return view->changes.count == 0 ? 0
                                    : patch_write(view->vault, &view->changes, PATCH_NAME_BINARIES,
                                                  (struct patch_sink){collect, out}, e);
}

/* On one line, whatever it holds. The caller frees it. */
static char *show_path(const char *path) {
    struct buf out = BUF_INIT(LINE_BYTES_MAX);
    struct span rest = span_of(path), part;

    while (span_split(&rest, '\n', &part)) {
        text_add_printable(&out, part);
        buf_add_text(&out, part.ptr[part.len] ? "^J" : "");
    }
    return buf_take(&out);
}

static int count_line(void *counts, enum patch_part part, struct span line, struct err *e) {
    bool names_binary = part == PATCH_HEADER && span_starts(line, "Binary files ");

    (void)e;
    ((size_t *)counts)[names_binary ? PATCH_BINARY : part]++;
    return 0;
}

static int add_row(struct vault *vault, struct change *change, struct buf *out, struct err *e) {
    size_t counts[PATCH_BINARY + 1] = {0};

    if (patch_write(vault, &(struct changes){change, 1}, PATCH_NAME_BINARIES,
                    (struct patch_sink){count_line, counts}, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *path = show_path(change->path);
    SCOPED(mem)
    char *size = counts[PATCH_BINARY] > 0 ? xstrdup("binary")
                 : change->before.kind == NODE_OMITTED || change->after.kind == NODE_OMITTED
                     ? xstrdup("not stored")
                     : xasprintf("+%zu -%zu", counts[PATCH_ADDED], counts[PATCH_REMOVED]);
    buf_printf(out, "%-8s  %-11s  %s\n", tally_kind(change), size, path);
    return 0;
}

int diff_add_summary(const struct changes_view *view, struct buf *out, struct err *e) {
    for (size_t i = 0; i < view->changes.count; i++) {
        struct change *change = &view->changes.items[i];
        if (tally_kind(change) && add_row(view->vault, change, out, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int diff_print_summary(const struct changes_view *view, struct err *e) {
    SCOPED(buf) struct buf rows = BUF_INIT(LINE_BYTES_MAX);

    return diff_add_summary(view, &rows, e) < 0 || put(buf_span(&rows), e) < 0 ? e->code : flush(e);
}

/* Where the account of a move goes: one of the two. */
struct page {
    struct console *console;
    struct buf *text;
};

/* A line that starts with a blank belongs to the one above it. */
static void say(struct page page, enum style style, const char *line, const char *ending) {
    if (page.console) {
        console_line(page.console, style, "%s%s%s", *line == ' ' ? "" : "hutch: ", line, ending);
    } else {
        buf_printf(page.text, "%s%s\n", line, ending);
    }
}

static void tell_paths(struct page page, enum style style, const char *lead,
                       const struct strv *paths, size_t most) {
    if (lead && paths->count > 0) {
        say(page, style, lead, ":");
    }
    for (size_t i = 0; i < MIN(paths->count, most); i++) {
        SCOPED(mem) char *path = show_path(paths->items[i]);
        say(page, STYLE_PLAIN, "  ", path);
    }
    if (paths->count > most) {
        SCOPED(mem) char *rest = xasprintf("  and %zu more", paths->count - most);
        say(page, STYLE_DIM, rest, page.console ? "; --json lists all" : "");
    }
}

static void tell_changes(struct page page, const char *lead, const struct changes *changes) {
    SCOPED(strv) struct strv rows = {0};

    for (size_t i = 0; i < changes->count; i++) {
        const char *kind = tally_kind(&changes->items[i]);
        if (kind) {
            strv_push(&rows, xasprintf("%-8s  %s", kind, changes->items[i].path));
        }
    }
    tell_paths(page, STYLE_DIM, lead, &rows, LISTED_MAX);
}

static void sum_up(const struct move_result *result, struct buf *out) {
    if (!tally_describe(&result->changes, out)) {
        buf_add_text(out, "no file had to change");
    }
}

static void tell_done(struct console *console, const struct move *move,
                      const struct move_result *result) {
    SCOPED(buf) struct buf summary = BUF_INIT(KIB);
    const char *deed = result->kind == DEED_APPLY  ? "applied"
                       : result->kind == DEED_REDO ? "took back the last undo of"
                       : move->all                 ? "undid all of"
                       : result->is_of_turns       ? "undid the last turn of"
                                                   : "took back the last apply of";

    sum_up(result, &summary);
    if (move->dry_run) {
        console_line(console, STYLE_PLAIN, "hutch: a dry run, so nothing was written: %s",
                     buf_text(&summary));
    } else if (result->way != MOVE_MADE) {
        console_line(console, STYLE_PLAIN, "hutch: %s the interrupted %s of conversation %s",
                     result->way == MOVE_FINISHED ? "finished" : "took back",
                     deed_kind_name(result->kind), result->id);
    } else {
        console_line(console, STYLE_PLAIN,
                     "hutch: %s conversation %s: %s. To take that back: hutch undo%s", deed,
                     result->id, buf_text(&summary), result->kind == DEED_UNDO ? " --redo" : "");
    }
}

static void tell_remarks(struct page page, const struct move_result *result) {
    tell_paths(page, STYLE_BOLD, "overwritten by --force", &result->overwritten, LISTED_MAX);
    tell_paths(page, STYLE_BOLD,
               result->way != MOVE_MADE
                   ? "left as they are"
                   : "left as they are, since snapshots do not hold what is ignored or too large",
               &result->skipped, LISTED_MAX);
    tell_paths(page, STYLE_ERROR,
               "warning: git or hutch will obey these on this machine, so read them first",
               &result->obeyed, SIZE_MAX);
    tell_paths(page, STYLE_BOLD,
               "warning: these conversations ran commands at the same time, so some of the changes "
               "may be theirs",
               &result->rivals, LISTED_MAX);
    if (result->is_unsure) {
        say(page, STYLE_BOLD,
            "that conversation was killed during a command, or could keep no snapshot after it. "
            "Files that were written since are left as they are. If this took something of yours, "
            "`hutch undo --redo` brings it back",
            "");
    }
}

static void tell_conflicts(struct page page, const struct move *move,
                           const struct move_result *result, struct err *e) {
    /* What /undo overwrites in a copy was never in the project, so no redo has it. */
    bool has_way_back = page.console || move->kind != DEED_UNDO;

    tell_paths(page, STYLE_ERROR, "conflict", &result->conflicts, SIZE_MAX);
    if (result->conflicts.count > 0) {
        err_set(e, e->code, "%s. Nothing was written. %s", e->msg,
                move->force || result->is_blocked ? "Put that right, and run this again"
                : result->way != MOVE_MADE        ? "--force goes on, and leaves these as they are"
                : has_way_back                    ? "--force overwrites them, and can be undone"
                                                  : "--force overwrites them");
    }
}

void diff_tell_move(struct console *console, const struct move *move,
                    const struct move_result *result, const struct err *failure) {
    struct page page = {console};

    if (failure) {
        struct err told = *failure;
        tell_conflicts(page, move, result, &told);
        say(page, told.code == MOVE_NOTHING ? STYLE_PLAIN : STYLE_ERROR, told.msg, "");
        return;
    }
    tell_changes(page, move->dry_run ? "in the project, these would be" : "in the project",
                 &result->changes);
    tell_remarks(page, result);
    tell_done(console, move, result);
}

void diff_add_move(const struct move_result *result, const char *deed, struct buf *out) {
    struct page page = {.text = out};

    buf_printf(out, "%s: ", deed);
    sum_up(result, out);
    buf_add_text(out, ".\n");
    tell_changes(page, NULL, &result->changes);
    tell_remarks(page, result);
}

void diff_add_conflicts(const struct move *move, const struct move_result *result, struct buf *out,
                        struct err *e) {
    tell_conflicts((struct page){.text = out}, move, result, e);
}
