#include "session/checkpoints_private.h"
#include "snapshot/tally.h"

#define LINE_BYTES_MAX (4 * KIB)

static void tell_paths(const struct checkpoints *checkpoints, const char *lead,
                       const struct strv *paths) {
    SCOPED(buf) struct buf names = BUF_INIT(LINE_BYTES_MAX);

    if (paths->count > 0) {
        tally_name_some(paths, &names);
        notify(checkpoints->notifier, NOTICE_INFO, "%s: %s", lead, buf_text(&names));
    }
}

void checkpoints_tell_left_out(const struct checkpoints *checkpoints, const struct strv *paths) {
    tell_paths(checkpoints,
               checkpoints->project->is_copied
                   ? "too large for a snapshot, or unreadable, so apply and undo leave these alone"
                   : "too large for a snapshot, or unreadable, so undo cannot restore these",
               paths);
}

void checkpoints_tell_bundle(const struct checkpoints *checkpoints, const char *path) {
    SCOPED(buf) struct buf quoted = BUF_INIT(LINE_BYTES_MAX);

    for (const char *c = path; *c; c++) {
        buf_add(&quoted, *c == '\'' ? span_of("'\\''") : (struct span){c, 1});
    }
    notify(checkpoints->notifier, NOTICE_INFO,
           "commits were made in the copy. To get them: git fetch '%s' "
           "'refs/heads/*:refs/remotes/hutch-%s/*' 'HEAD*:refs/remotes/hutch-%s/HEAD*'",
           buf_text(&quoted), checkpoints->id, checkpoints->id);
}

static bool is_omitted(const struct node *node, enum omission why) {
    return node->kind == NODE_OMITTED && node->why == why;
}

static void tell_omissions(const struct checkpoints *checkpoints, const struct changes *changes) {
    SCOPED(strv) struct strv grown = {0};
    SCOPED(strv) struct strv deleted = {0};
    SCOPED(strv) struct strv stranded = {0};
    bool is_copied = checkpoints->project->is_copied;

    for (size_t i = 0; i < changes->count; i++) {
        const struct node *before = &changes->items[i].before, *after = &changes->items[i].after;
        const char *path = changes->items[i].path;

        if (is_omitted(after, OMITTED_LARGE) || is_omitted(after, OMITTED_UNREADABLE)) {
            strv_add(&grown, path);
        } else if (is_copied && is_omitted(after, OMITTED_IGNORED)) {
            strv_add(&stranded, path);
        } else if (!is_copied && before->kind == NODE_OMITTED && after->kind == NODE_ABSENT) {
            strv_add(&deleted, path);
        }
    }
    checkpoints_tell_left_out(checkpoints, &grown);
    tell_paths(checkpoints, "deleted, and undo cannot restore what is ignored or too large",
               &deleted);
    tell_paths(checkpoints, "ignored, so these stay in the sandbox", &stranded);
}

static void tell_next_command(const struct checkpoints *checkpoints, const char *summary) {
    const char *id = checkpoints->id;
    bool is_waiting = checkpoints->project->is_copied && ledger_is_waiting(checkpoints->ledger);

    if (checkpoints->is_lent && !is_waiting) {
        return;
    }
    if (checkpoints->has_commands) {
        notify(checkpoints->notifier, NOTICE_INFO, "%s%s. To see that: /diff. To %s", summary,
               is_waiting ? " in the copy" : "",
               is_waiting ? "keep it: /apply" : "take it back: /undo");
    } else if (is_waiting) {
        notify(checkpoints->notifier, NOTICE_INFO,
               "%s in the copy. To see that: hutch diff %s. To keep it: hutch apply %s", summary,
               id, id);
    } else {
        notify(checkpoints->notifier, NOTICE_INFO,
               "%s. To see that: hutch diff. To take it back: hutch undo", summary);
    }
}

void checkpoints_tell_waiting(const struct checkpoints *checkpoints) {
    const struct ledger *ledger = checkpoints->ledger;
    SCOPED(indices) struct indices waiting = ledger_steps(ledger, 0, PLACES(PLACE_WAITING));
    struct difference rest;

    if (tally_rest(checkpoints->studio.vault, ledger, &waiting, &rest, &(struct err){0}) < 0 ||
        !difference_is_empty(&rest)) {
        notify(checkpoints->notifier, NOTICE_INFO,
               "changes in the copy are not applied. To see them: hutch diff %s. To keep them: "
               "hutch apply %s",
               checkpoints->id, checkpoints->id);
    }
}

int checkpoints_tell_changes(struct checkpoints *checkpoints, struct err *e) {
    const struct ledger *ledger = checkpoints->ledger;
    SCOPED(indices)
    struct indices steps = ledger_steps(ledger, checkpoints->turn_start, ~PLACES(PLACE_NONE));
    SCOPED(changes) struct changes changes = {0};
    SCOPED(buf) struct buf summary = BUF_INIT(LINE_BYTES_MAX);

    checkpoints->turn_start = ledger->count;
    if (tally_changes(checkpoints->studio.vault, ledger, &steps, NULL, &changes, e) < 0) {
        return e->code;
    }
    tell_omissions(checkpoints, &changes);
    if (tally_describe(&changes, &summary)) {
        tell_next_command(checkpoints, buf_text(&summary));
    }
    return 0;
}

static bool is_seen(enum place place) {
    return place == PLACE_LANDED || place == PLACE_WAITING;
}

static struct indices find_moved(const struct ledger *ledger, bool is_back) {
    struct indices steps = {0};

    for (size_t i = 0; i < ledger->count; i++) {
        const struct ledger_entry *entry = &ledger->entries[i];
        if (is_seen(entry->place) == is_back && is_seen(entry->at_turn) != is_back) {
            indices_add(&steps, i);
        }
    }
    return steps;
}

/* Through a vault of its own, since the first snapshot may still be under way. */
static int describe_steps(const struct checkpoints *checkpoints, const struct indices *steps,
                          const char *lead, struct buf *out, struct err *e) {
    SCOPED(vault) struct vault *vault = NULL;
    SCOPED(changes) struct changes changes = {0};
    SCOPED(strv) struct strv paths = {0};

    if (steps->count > 0 &&
        (vault_open(checkpoints->project->path, VAULT_EXISTING, &vault, e) < 0 ||
         tally_changes(vault, checkpoints->ledger, steps, NULL, &changes, e) < 0)) {
        return e->code;
    }
    for (size_t i = 0; i < changes.count; i++) {
        if (tally_kind(&changes.items[i])) {
            strv_add(&paths, changes.items[i].path);
        }
    }
    if (paths.count > 0) {
        buf_add_text(out, lead);
        tally_name_some(&paths, out);
        buf_add_text(out, ". Read a file again before you edit it.\n");
    }
    return 0;
}

int checkpoints_describe_past(const struct checkpoints *checkpoints, struct buf *out,
                              struct err *e) {
    SCOPED(indices) struct indices gone = find_moved(checkpoints->ledger, false);
    SCOPED(indices) struct indices back = find_moved(checkpoints->ledger, true);

    if (!checkpoints->project->is_copied && checkpoints->ledger->count == checkpoints->run_start &&
        ledger_is_waiting(checkpoints->ledger)) {
        notify(checkpoints->notifier, NOTICE_INFO,
               "what this conversation did in a copy is not in the project. To go on from that, "
               "pass --mount copy, or first run: hutch apply %s",
               checkpoints->id);
        buf_add_text(out,
                     "Your earlier changes were made in a copy, and are not in these files.\n");
    }
    if (describe_steps(checkpoints, &gone, "The user has undone your latest changes to: ", out, e) <
        0) {
        return e->code;
    }
    return describe_steps(checkpoints, &back, "The user has brought back your changes to: ", out,
                          e);
}
