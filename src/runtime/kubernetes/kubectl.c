#include "runtime/kubernetes/kubectl.h"

#include <signal.h>
#include <sys/mman.h>

#include "base/process.h"
#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "runtime/kubernetes/member.h"

#define ANSWER_MAX (16 * MIB)
#define WORDS_MAX 800

void kubectl_drop(struct kubectl *call) {
    if (call->pid > 0) {
        kill(-call->pid, SIGKILL);
        process_wait(call->pid);
    }
    fd_drop(&call->output);
    tail_drop(&call->complaints);
    buf_drop(&call->heard);
    *call = KUBECTL_INIT;
}

struct strv kubectl_command(const struct cluster *cluster, const char *const *arguments) {
    struct strv argv = {0};

    strv_add(&argv, "kubectl");
    strv_add(&argv, *arguments++);
    if (*cluster->context) {
        strv_push(&argv, xasprintf("--context=%s", cluster->context));
    }
    if (*cluster->namespace) {
        strv_push(&argv, xasprintf("--namespace=%s", cluster->namespace));
    }
    while (*arguments) {
        strv_add(&argv, *arguments++);
    }
    return argv;
}

/* A file, so that nobody has to wait for kubectl to read it. */
static int hold_in_memory(const char *text, struct err *e) {
    SCOPED(fd) int fd = memfd_create("kubectl", MFD_CLOEXEC);

    if (fd < 0 || fd_write_all(fd, span_of(text ? text : "")) < 0 || lseek(fd, 0, SEEK_SET) < 0) {
        return err_sys(e, "prepare kubectl's input");
    }
    return fd_take(&fd);
}

/* A call is too short to need its garbage collected, which is a third of its work. */
static struct strv brief_environment(void) {
    struct strv env = {0};

    strv_add(&env, "GOGC=off");
    strv_add(&env, "GOMEMLIMIT=256MiB");
    for (char **variable = environ; *variable; variable++) {
        strv_putenv(&env, *variable);
    }
    return env;
}

int kubectl_begin(struct kubectl *call, const struct cluster *cluster,
                  struct kubectl_request request, struct err *e) {
    SCOPED(strv) struct strv argv = kubectl_command(cluster, request.arguments);
    SCOPED(strv) struct strv env = brief_environment();
    SCOPED(mem) char *text = request.input ? json_dumps(request.input, JSON_COMPACT) : NULL;
    SCOPED(fd) int input = hold_in_memory(text, e);
    SCOPED(fd) int attachment = hold_in_memory(request.attachment, e);
    int ends[2];

    if (input < 0 || attachment < 0) {
        return e->code;
    }
    if (pipe2(ends, O_CLOEXEC) < 0) {
        return err_sys(e, "make a pipe");
    }
    *call = (struct kubectl){
        .output = ends[0], .heard = BUF_INIT(ANSWER_MAX), .patience_ms = cluster->patience_ms};
    SCOPED(fd) int output = ends[1];
    SCOPED(fd) int complaints = tail_start(&call->complaints, e);
    struct process process = {argv.items[0],
                              argv.items,
                              {input, output, complaints, attachment},
                              .new_session = true,
                              .env = env.items};

    int r = complaints < 0 ? complaints : process_start(&process, &call->pid, e);
    return r == -ENOENT ? err_set(e, r, "there is no kubectl in PATH. Install it") : r;
}

/* As "E0102 15:04:05.000000 ...": the client library's log, which the last line sums up. */
static bool is_log_line(struct span line) {
    return line.len > 6 && strchr("IWE", line.ptr[0]) && line.ptr[5] == ' ' &&
           span_number((struct span){line.ptr + 1, 4}, 10, &(uint64_t){0});
}

static void add_complaints(const struct kubectl *call, struct buf *out) {
    SCOPED(mem) char *complaints = tail_read(call->complaints);
    SCOPED(buf) struct buf plain = BUF_INIT(ANSWER_MAX);
    SCOPED(buf) struct buf words = BUF_INIT(ANSWER_MAX);
    struct span rest, line;
    bool has_logged = false;

    text_add_plain(&plain, span_of(complaints));
    for (rest = buf_span(&plain); span_split(&rest, '\n', &line);) {
        bool goes_on_logging = has_logged && (span_starts(line, "\t") || span_is(line, " >"));

        line = span_trim(line);
        span_skip(&line, "error: ");
        if (is_log_line(line) || span_starts(line, "Warning: ")) {
            /* Before the first may be the rest of one, cut off. Between them a login plugin speaks.
             */
            buf_truncate(&words, has_logged ? words.len : 0);
            has_logged = true;
        } else if (line.len > 0 && !goes_on_logging &&
                   !memmem(buf_text(&words), words.len, line.ptr, line.len)) {
            buf_add_text(&words, words.len > 0 ? "; " : "");
            utf8_repair(&words, line);
        }
    }
    utf8_repair(out, utf8_tail(span_trim(buf_span(words.len > 0 ? &words : &plain)), WORDS_MAX));
}

static int code_of(const char *words) {
    bool is_invalid = strstr(words, "(BadRequest)") || strstr(words, "\" is invalid: ");

    return strstr(words, "(NotFound)") ? KUBECTL_NOT_FOUND
           : is_invalid                ? KUBECTL_INVALID
                                       : -EREMOTEIO;
}

static int reap(struct kubectl *call, struct err *e) {
    SCOPED(buf) struct buf words = BUF_INIT(4 * WORDS_MAX);
    int status = process_wait(call->pid);

    call->pid = 0;
    fd_drop(&call->output);
    if (status == 0) {
        return 0;
    }
    /* All that it says after that question is "EOF". */
    if (span_starts(buf_span(&call->heard), "Please enter Username")) {
        return err_set(e, -EACCES, "kubectl's context has no credentials. Log in to the cluster");
    }
    add_complaints(call, &words);
    const char *text = buf_text(&words);
    if (words.len == 0) {
        return err_set(e, -EREMOTEIO, "kubectl exited with status %d", status);
    }
    bool lacks_right = strstr(text, "is forbidden: User ") != NULL;
    return err_set(e, code_of(text), "%s%s", text,
                   lacks_right ? ". hutch needs the Role of deploy/role.yaml there" : "");
}

int kubectl_listen(struct kubectl *call, struct err *e) {
    ssize_t got = fd_read(call->output, &call->heard, 64 * KIB);

    if (got == -EFBIG) {
        return err_set(e, -EFBIG, "kubectl printed over %zu MiB", ANSWER_MAX / MIB);
    }
    return got > 0 ? 0 : reap(call, e);
}

int kubectl_finish(struct kubectl *call, const struct cancel *cancel, json_t **answer,
                   struct err *e) {
    int64_t deadline_ms = clock_deadline_ms(call->patience_ms);

    while (call->output >= 0) {
        int r = cancel_poll(cancel, &(struct pollfd){call->output, POLLIN, 0}, 1, deadline_ms, e);
        if (r == 0) {
            SCOPED(buf) struct buf words = BUF_INIT(4 * WORDS_MAX);
            add_complaints(call, &words);
            return err_set(e, -ETIMEDOUT,
                           "kubectl gave no answer within %g s%s%s. It has no terminal to log in "
                           "on; if it is only slow, raise --connect-timeout",
                           (double)call->patience_ms / 1000, words.len > 0 ? ": " : "",
                           buf_text(&words));
        }
        if (r < 0 || kubectl_listen(call, e) < 0) {
            return e->code;
        }
    }
    return answer && json_parse(buf_span(&call->heard), answer, e) < 0
               ? err_wrap(e, "kubectl printed no JSON")
               : 0;
}

int kubectl_run(const struct cluster *cluster, struct kubectl_request request,
                const struct cancel *cancel, json_t **answer, struct err *e) {
    SCOPED(kubectl) struct kubectl call = KUBECTL_INIT;

    return kubectl_begin(&call, cluster, request, e) < 0 ? e->code
                                                         : kubectl_finish(&call, cancel, answer, e);
}

json_t *kubectl_next_object(struct kubectl *call) {
    for (const char *end; (end = memchr(buf_text(&call->heard), '\n', call->heard.len));) {
        struct span line = {call->heard.ptr, (size_t)(end - call->heard.ptr) + 1};
        SCOPED(json) json_t *change = NULL;

        buf_consume(&call->heard, line.len);
        if (json_parse(line, &change, &(struct err){0}) == 0 &&
            !span_is(json_get_span(change, "type"), "ERROR") && member(change, "object")) {
            return json_incref(member(change, "object"));
        }
    }
    return NULL;
}
