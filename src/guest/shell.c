#include "guest/shell.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "guest/exports.h"
#include "wire/message.h"

#define STATE_MAX (16 * MIB)

/* One line, so that the shell's messages count lines as the command does. The state is saved at
 * the end, since the command may set a trap of its own, or by our trap after `exit` or `set -e`.
 * Each 2>/dev/null keeps us out of a `set -x`. */
#define WRAPPER                                                                               \
    ". %s; "                                                                                  \
    "hutch_save() { { command pwd; command printf '\\0'; export -p; command printf '\\0'; } " \
    ">|%s || :; }; "                                                                          \
    "trap '{ [ \"${hutch_status-}\" ] || hutch_save; } 2>/dev/null' EXIT; "                   \
    "eval \"$hutch_command\"; "                                                               \
    "{ hutch_status=$?; set +x; hutch_save; } 2>/dev/null; "                                  \
    "exit \"$hutch_status\""

/* A job's shell leads a terminal's session, and its exit hangs up on the rest. So it waits for
 * `server &`, lets a program finish that was sent SIGTERM, and, as bash does by itself, outlives a
 * Ctrl-C that the program in the foreground has caught. */
#define JOB_WRAPPER                                     \
    ". %s; trap wait EXIT; trap 'exit 143' TERM; "      \
    "[ \"${BASH_VERSION-}\" ] || trap 'exit 130' INT; " \
    "eval \"$hutch_command\""

void shell_drop(struct shell *shell) {
    if (*shell->path) {
        unlink(shell->path);
    }
    strv_drop(&shell->argv);
    buf_drop(&shell->state);
    *shell->path = '\0';
}

static void add_quoted(struct buf *out, const char *text) {
    buf_add_char(out, '\'');
    while (*text) {
        size_t plain = strcspn(text, "'");
        buf_add(out, (struct span){text, plain});
        text += plain;
        if (*text) {
            buf_add_text(out, "'\\''");
            text++;
        }
    }
    buf_add_char(out, '\'');
}

/* Other users share the folder, and may have put something of theirs in the way. */
static int write_privately(const char *path, struct span text, struct err *e) {
    mode_t usual = umask(077);

    unlink(path);
    int r = file_write(AT_FDCWD, path, O_CREAT | O_EXCL, text, e);
    umask(usual);
    return r;
}

int shell_prepare(struct shell *shell, const struct place *place, const char *command, bool is_job,
                  struct err *e) {
    const char *program = place->shell;
    SCOPED(buf) struct buf path = BUF_INIT(5 * sizeof shell->path);
    SCOPED(buf) struct buf script = BUF_INIT(5 * WIRE_MESSAGE_MAX);

    if (!program) {
        return err_set(e, -ENOSYS, "the image has neither bash nor sh");
    }
    /* The space keeps `eval` from taking a command that starts with a dash for an option. */
    buf_add_text(&script, *command == '-' ? "hutch_command=' '" : "hutch_command=");
    add_quoted(&script, command);
    snprintf(shell->path, sizeof shell->path, "%s/%d", place->scratch, getpid());
    if (write_privately(shell->path, buf_span(&script), e) < 0) {
        return err_wrap(e, "hand the command to the shell");
    }
    add_quoted(&path, shell->path);
    strv_add(&shell->argv, program);
    strv_add(&shell->argv, "-c");
    strv_push(&shell->argv,
              is_job ? xasprintf(JOB_WRAPPER, path.ptr) : xasprintf(WRAPPER, path.ptr, path.ptr));
    strv_add(&shell->argv, strrchr(program, '/') + 1);
    return 0;
}

const char *shell_collect(struct shell *shell, const struct strv *before, struct strv *env) {
    struct span directory, exports;
    struct err ignored;

    shell->state = BUF_INIT(STATE_MAX);
    if (file_read(AT_FDCWD, shell->path, &shell->state, &ignored) < 0) {
        return NULL;
    }
    struct span rest = buf_span(&shell->state);
    bool whole = rest.len > 0 && rest.ptr[rest.len - 1] == '\0' &&
                 span_split(&rest, '\0', &directory) && span_split(&rest, '\0', &exports) &&
                 span_starts(directory, "/") && span_ends(directory, "\n");
    if (!whole) {
        return NULL;
    }
    exports_carry(exports, before, env);
    shell->state.ptr[directory.len - 1] = '\0';
    return shell->state.ptr;
}
