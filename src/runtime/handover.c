#include "runtime/handover.h"

#include <elf.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/process.h"
#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "runtime/runtime.h"

#define BANNER_MAX (256 * KIB)
#define WORDS_MAX 600
#define SLOW_MS 5000       /* until the user hears what is being waited for */
#define CLEARING_MS 10000  /* for a guest to end its processes and remove its files */
#define LAST_WORDS_MS 1000 /* for a command that has nothing to clear up */
#define LOOK_MS 2

/*
 * One compound command, so the shell has read all of it before it runs any; and it says when it is
 * ready for more, since a shell and `head` both read ahead. The mark is printed in two halves, so
 * that an echo of this text is not taken for an answer. Only a trial shows that a folder is not
 * mounted noexec. The variables are unexported, and so never reach the guest.
 */
#define SCRIPT(find_place, arguments)                                                \
    "{ hutch_id=%s hutch_size=%zu hutch_folder=; "                                   \
    "hutch_say() { printf '\\n%%s-%%s %%s\\n' hutch $hutch_id \"$1\"; }; "           \
    "if [ -t 0 ] || [ -t 1 ]; then hutch_say terminal; exit 1; fi; "                 \
    "hutch_say \"system $(uname -sm 2>/dev/null)\"; " find_place "hutch_say ready; " \
    "if head -c 1 </dev/null >/dev/null 2>&1; then head -c $hutch_size; "            \
    "else dd bs=1 count=$hutch_size; fi >|\"$hutch_guest\" || exit; "                \
    "hutch_say stored; read -r hutch_go || exit; "                                   \
    "exec \"$hutch_guest\" " arguments "; }\n"

#define FIND_LODGING                                                                        \
    "trap '[ -z \"$hutch_folder\" ] || rm -rf \"$hutch_folder\"' EXIT; "                    \
    "trap 'exit 1' HUP INT PIPE TERM; "                                                     \
    "for hutch_base in \"${TMPDIR-}\" /tmp /var/tmp /dev/shm \"${HOME-}\" \"${PWD-}\"; do " \
    "[ -d \"$hutch_base\" ] && [ -w \"$hutch_base\" ] && "                                  \
    "mkdir -m 700 \"$hutch_base/" LODGER_PREFIX "$hutch_id\" || continue; "                 \
    "hutch_folder=$hutch_base/" LODGER_PREFIX "$hutch_id; "                                 \
    "hutch_guest=$hutch_folder/" GUEST_NAME "; "                                            \
    "echo : >\"$hutch_guest\" && chmod 700 \"$hutch_guest\" && \"$hutch_guest\" && break; " \
    "rm -rf \"$hutch_folder\"; hutch_folder=; done; "                                       \
    "if [ -z \"$hutch_folder\" ]; then hutch_say homeless; exit 1; fi; "

#define LODGER_SCRIPT SCRIPT(FIND_LODGING, LODGER_COMMAND " \"$hutch_folder\" %s")
#define POD_SCRIPT                                                                            \
    SCRIPT("hutch_guest=" GUEST_PATH "; : >$hutch_guest && chmod 755 $hutch_guest || exit; ", \
           TETHER_COMMAND)

struct talk {
    struct handover *handover;
    const struct handover_plan *plan;
    char id[13];
    struct buf heard;  /* and not yet looked at */
    struct buf banner; /* all that was no answer */
    bool has_told;
};

static void talk_drop(struct talk *talk) {
    buf_drop(&talk->heard);
    buf_drop(&talk->banner);
}

/* The cause comes last, after any banner. */
static void add_last_words(struct span words, struct buf *out) {
    SCOPED(buf) struct buf plain = BUF_INIT(4 * WORDS_MAX);

    text_add_plain(&plain, utf8_tail(span_trim(words), WORDS_MAX));
    for (struct span rest = buf_span(&plain), line; span_split(&rest, '\n', &line);) {
        line = span_trim(line);
        if (line.len > 0) {
            buf_add_text(out, out->len > 0 ? "; " : ": ");
            utf8_repair(out, line);
        }
    }
}

/* ": " and what the command said on stderr or, failing that, in `banner`; or "". To be freed. */
static char *last_words(const struct handover *handover, struct span banner) {
    struct buf out = BUF_INIT(WORDS_MAX + 100);
    SCOPED(mem) char *complaints = tail_read(handover->complaints);

    add_last_words(span_of(complaints), &out);
    if (out.len == 0) {
        add_last_words(banner, &out);
    }
    return out.len > 0 ? buf_take(&out) : xstrdup("");
}

/* A command that could not write would give up, and might take the guest with it half done. */
static void discard_output(const struct handover *handover) {
    char bytes[16 * KIB];

    if (read(handover->stream, bytes, sizeof bytes) <= 0) {
        poll(NULL, 0, LOOK_MS);
    }
}

/* What a command that ends by itself leaves is its own affair, as ssh's shared connection is. */
static void await_exit(struct handover *handover, int64_t patience_ms) {
    int64_t deadline_ms = clock_deadline_ms(patience_ms);
    siginfo_t info = {0};

    if (handover->pid == 0) {
        return;
    }
    shutdown(handover->stream, SHUT_WR);
    while (waitid(P_PID, (id_t)handover->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid == 0 && clock_now_ms() < deadline_ms) {
        discard_output(handover);
    }
    if (info.si_pid == 0 || !handover->has_shell) {
        kill(-handover->pid, SIGKILL);
    }
    int status = process_wait(handover->pid);
    handover->status = info.si_pid == 0 ? -1 : status;
    handover->pid = 0;
}

static int describe_end(struct handover *handover, const char *when, struct span banner,
                        struct err *e) {
    await_exit(handover, LAST_WORDS_MS);
    SCOPED(mem) char *words = last_words(handover, banner);

    if (handover->status < 0) {
        return err_set(e, -ESHUTDOWN, "`%s` hung up%s%s", handover->title, when, words);
    }
    return err_set(e, -ESHUTDOWN, "`%s` exited with status %d%s%s", handover->title,
                   handover->status, when, words);
}

static int hung_up(struct talk *talk, struct err *e) {
    buf_add(&talk->banner, buf_span(&talk->heard));
    describe_end(talk->handover,
                 talk->handover->has_shell ? " while it was handed the guest"
                                           : " and gave no shell",
                 buf_span(&talk->banner), e);
    if (!talk->handover->has_shell && talk->handover->status == 0) {
        err_set(e, e->code, "%s. It must pass its stdin on, as `docker exec` does with -i", e->msg);
    }
    return e->code;
}

static int await_stream(struct talk *talk, short events, int64_t since_ms, struct err *e) {
    const struct handover_plan *plan = talk->plan;
    int64_t deadline_ms = since_ms + plan->patience_ms;

    for (;;) {
        int64_t wake_ms = talk->has_told ? deadline_ms : MIN(deadline_ms, since_ms + SLOW_MS);
        int r = cancel_poll(plan->cancel, &(struct pollfd){talk->handover->stream, events, 0}, 1,
                            wake_ms, e);
        if (r < 0 || (r > 0 && clock_now_ms() < deadline_ms)) {
            return MIN(r, 0);
        }
        SCOPED(mem)
        char *printed = xasprintf("%s%s", buf_text(&talk->banner), buf_text(&talk->heard));
        SCOPED(mem) char *words = last_words(talk->handover, span_of(printed));
        if (clock_now_ms() >= deadline_ms) {
            return err_set(e, -ETIMEDOUT,
                           "`%s` %s within %g s%s. It has no terminal to ask for a password on; if "
                           "it is only slow, raise --connect-timeout",
                           plan->title,
                           talk->handover->has_shell ? "did not take the guest" : "gave no shell",
                           (double)plan->patience_ms / 1000, words);
        }
        notify(plan->notifier, NOTICE_INFO, "waiting for `%s`%s", plan->title, words);
        talk->has_told = true;
    }
}

/* A command that has gone is noticed by the next read, after what it had still said. */
static int say(struct talk *talk, struct span bytes, struct err *e) {
    while (bytes.len > 0) {
        if (await_stream(talk, POLLOUT, clock_now_ms(), e) < 0) {
            return e->code;
        }
        ssize_t put =
            send(talk->handover->stream, bytes.ptr, bytes.len, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (put < 0 && errno != EAGAIN && errno != EINTR) {
            return 0;
        }
        bytes = span_after(bytes, (size_t)MAX(put, 0));
    }
    return 0;
}

static bool take_answer(struct talk *talk, struct span *answer) {
    for (const char *end; (end = memchr(buf_text(&talk->heard), '\n', talk->heard.len));) {
        struct span line = {talk->heard.ptr, (size_t)(end - talk->heard.ptr) + 1};

        *answer = line;
        buf_consume(&talk->heard, line.len);
        if (span_skip(answer, "hutch-") && span_skip(answer, talk->id)) {
            *answer = span_trim(*answer);
            return true;
        }
        buf_add(&talk->banner, line);
    }
    return false;
}

static int refuse(struct talk *talk, struct span answer, struct err *e) {
    SCOPED(mem) char *words = last_words(talk->handover, span_of(""));

    if (span_is(answer, "terminal")) {
        return err_set(e, -ENOTSUP, "`%s` gives a terminal, which would garble bytes. Leave out -t",
                       talk->plan->title);
    }
    if (span_is(answer, "homeless")) {
        return err_set(e, -EROFS,
                       "`%s` leads to no folder in which a program can be stored and run%s. Set "
                       "TMPDIR there to one",
                       talk->plan->title, words);
    }
    return err_set(e, -EPROTO, "the shell of `%s` answered out of turn%s", talk->plan->title,
                   words);
}

/* `rest` is what follows the word, until the next call. */
static int expect(struct talk *talk, const char *word, struct span *rest, struct err *e) {
    int64_t since_ms = clock_now_ms();

    while (!take_answer(talk, rest)) {
        if (await_stream(talk, POLLIN, since_ms, e) < 0) {
            return e->code;
        }
        ssize_t got = fd_read(talk->handover->stream, &talk->heard, 16 * KIB);
        if (got == -EFBIG || talk->banner.overflowed) {
            SCOPED(mem)
            char *words = last_words(talk->handover, span_head(buf_span(&talk->banner), 80));
            return err_set(e, -EPROTO, "`%s` printed over %zu KiB and gave no shell%s",
                           talk->plan->title, BANNER_MAX / KIB, words);
        }
        if (got <= 0 && got != -EAGAIN) {
            return hung_up(talk, e);
        }
    }
    talk->handover->has_shell = true;
    return span_skip(rest, word) ? 0 : refuse(talk, *rest, e);
}

/* With no uname, or a guest of a kind that is not listed, running it will tell. */
static int check_system(const struct talk *talk, struct span system, struct err *e) {
    static const struct {
        unsigned machine;
        const char *system;
    } known[] = {{EM_X86_64, "Linux x86_64"}, {EM_AARCH64, "Linux aarch64"}};
    Elf64_Ehdr header;

    memcpy(&header, runtime_guest_program().ptr, sizeof header);
    system = span_trim(system);
    for (size_t i = 0; i < COUNT(known) && system.len > 0; i++) {
        if (known[i].machine == header.e_machine && !span_is(system, known[i].system)) {
            return err_set(e, -ENOEXEC,
                           "`%s` leads to %.*s, and this hutch's guest is built for %s. Run hutch "
                           "on a machine of that kind",
                           talk->plan->title, SPAN_ARG(utf8_head(system, 60)), known[i].system);
        }
    }
    return 0;
}

static int run_command(struct talk *talk, struct err *e) {
    struct handover *handover = talk->handover;
    char *const *argv = talk->plan->argv;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        return err_sys(e, "make a socket pair");
    }
    handover->stream = pair[0];
    fd_set_nonblocking(handover->stream);
    SCOPED(fd) int theirs = pair[1];
    SCOPED(fd) int complaints = tail_start(&handover->complaints, e);
    struct process command = {argv[0],
                              argv,
                              {theirs, theirs, complaints, -1},
                              .new_session = true,
                              .env = talk->plan->env};
    return complaints < 0 ? complaints : process_start(&command, &handover->pid, e);
}

int handover_start(struct handover *handover, const struct handover_plan *plan, struct err *e) {
    SCOPED(talk)
    struct talk talk = {handover, plan, .heard = BUF_INIT(BANNER_MAX),
                        .banner = BUF_INIT(BANNER_MAX)};
    struct span guest = runtime_guest_program(), rest = span_of("");

    handover->title = xstrdup(plan->title);
    text_random_id(talk.id, sizeof talk.id);
    SCOPED(mem)
    char *script = plan->is_for_pod ? xasprintf(POD_SCRIPT, talk.id, guest.len)
                                    : xasprintf(LODGER_SCRIPT, talk.id, guest.len,
                                                plan->leaves_running ? LODGER_LEAVES : "");
    if (run_command(&talk, e) < 0 || say(&talk, span_of(script), e) < 0 ||
        expect(&talk, "system", &rest, e) < 0 || check_system(&talk, rest, e) < 0 ||
        expect(&talk, "ready", &rest, e) < 0 || say(&talk, guest, e) < 0 ||
        expect(&talk, "stored", &rest, e) < 0 || say(&talk, span_of("\n"), e) < 0) {
        return e->code;
    }
    int stream = fcntl(handover->stream, F_DUPFD_CLOEXEC, 0);
    return stream < 0 ? err_sys(e, "keep the guest's stream") : stream;
}

void handover_explain(struct handover *handover, struct err *e) {
    describe_end(handover, "", span_of(""), e);
    err_wrap(e, "the sandbox is gone");
}

void handover_end(struct handover *handover) {
    await_exit(handover, handover->has_shell ? CLEARING_MS : LAST_WORDS_MS);
    fd_drop(&handover->stream);
    tail_drop(&handover->complaints);
    free(mem_take(&handover->title));
}
