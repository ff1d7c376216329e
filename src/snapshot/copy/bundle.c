#include "snapshot/copy/bundle.h"

#include "parcel/unpack.h"
#include "sandbox/exec.h"
#include "snapshot/copy/repository.h"

#define TIMEOUT_MS 120000

/* Prints nothing if there is no git, no repository or no new commit. The refs that it started with
 * may be too many for a command line. */
static const char script[] = "[ -e .git ] && git rev-parse --git-dir >/dev/null 2>&1 || exit 0\n"
                             "start=" REPOSITORY_START "; [ -f $start ] || start=/dev/null\n"
                             "set -- --ignore-missing HEAD --branches --tags --stdin\n"
                             "new=$(git rev-list -1 \"$@\" -- <$start) || exit\n"
                             "[ -z \"$new\" ] || exec git bundle create - \"$@\" <$start\n";

struct download {
    const char *path;
    struct unpacker *unpacker;
    uint64_t bytes;
    struct buf complaint;
};

static void download_drop(struct download *download) {
    unpacker_drop(&download->unpacker);
    buf_drop(&download->complaint);
}

static int add(struct download *download, struct span bytes, bool goes_on, struct err *e) {
    struct parcel_item item = {
        download->unpacker ? PARCEL_PIECE : PARCEL_FILE, "", 0600, PARCEL_NOW, bytes, goes_on};

    if (!download->unpacker && unpacker_new(download->path, "", 0, &download->unpacker, e) < 0) {
        return e->code;
    }
    struct parcel_sink sink = unpacker_sink(download->unpacker);
    return sink.take(sink.context, &item, e);
}

static int on_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct download *download = context;

    if ((download->bytes += bytes.len) > BUNDLE_BYTES_MAX) {
        return err_set(e, -EFBIG, "they take more than %zu MiB", BUNDLE_BYTES_MAX / MIB);
    }
    if (is_stderr) {
        buf_add(&download->complaint, span_head(bytes, buf_room(&download->complaint)));
        return 0;
    }
    return bytes.len > 0 ? add(download, bytes, true, e) : 0;
}

int bundle_fetch(const struct sandbox *sandbox, const char *path, const struct cancel *cancel,
                 struct err *e) {
    SCOPED(download) struct download download = {path, .complaint = BUF_INIT(300)};
    SCOPED(exec_result) struct exec_result result = {0};
    char *argv[] = {(char *)sandbox->guest.shell, "-c", (char *)script, NULL};
    struct exec exec = {
        .request = {{argv, COUNT(argv) - 1},
                    .cwd = sandbox->guest.workspace,
                    .env = sandbox->guest.env,
                    .timeout_ms = TIMEOUT_MS},
        .output = {on_output, &download},
    };

    if (!*sandbox->guest.shell) {
        return 0;
    }
    if (sandbox_exec(sandbox, &exec, &result, cancel, e) < 0) {
        return e->code;
    }
    if (result.reply.status != 0) {
        return err_set(e, -ECHILD, "git bundle ended with status %u: %.*s", result.reply.status,
                       SPAN_ARG(span_trim(buf_span(&download.complaint))));
    }
    if (!download.unpacker) {
        return 0;
    }
    return add(&download, span_of(""), false, e) < 0 ? e->code : 1;
}
