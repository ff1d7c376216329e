#include "front/account.h"

#include "core/mem.h"
#include "front/diff.h"
#include "snapshot/tally.h"

#define LISTED_MAX 40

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
        SCOPED(mem) char *path = diff_show_path(paths->items[i]);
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

void account_tell_move(struct console *console, const struct move *move,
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

void account_add_move(const struct move_result *result, const char *deed, struct buf *out) {
    struct page page = {.text = out};

    buf_printf(out, "%s: ", deed);
    sum_up(result, out);
    buf_add_text(out, ".\n");
    tell_changes(page, NULL, &result->changes);
    tell_remarks(page, result);
}

void account_add_conflicts(const struct move *move, const struct move_result *result,
                           struct buf *out, struct err *e) {
    tell_conflicts((struct page){.text = out}, move, result, e);
}
