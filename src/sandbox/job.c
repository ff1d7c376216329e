#include "sandbox/job.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/screen.h"
#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"

#define ROWS 50
#define COLUMNS 160

struct job {
    pthread_t thread;
    int changed; /* an eventfd */
    char log_path[GUEST_OWN_PATH_SIZE];

    pthread_mutex_t lock; /* over all that follows */
    struct program *program;
    struct screen screen;
    struct buf unread;
    uint64_t dropped;
    size_t unread_lines;
    int64_t output_ms;
};

static void keep(void *context, struct span text) {
    struct job *job = context;
    size_t excess = text.len - MIN(text.len, buf_room(&job->unread));

    buf_consume(&job->unread, excess);
    buf_add(&job->unread, text);
    job->dropped += excess;
    job->unread_lines += span_ends(text, "\n");
}

static int on_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct job *job = context;

    (void)is_stderr;
    (void)e;
    screen_write(&job->screen, bytes);
    job->output_ms = clock_now_ms();
    return 0;
}

static void *attend(void *context) {
    struct job *job = context;

    for (bool ended = false; !ended;) {
        poll(&(struct pollfd){program_fd(job->program), POLLIN, 0}, 1, -1);
        pthread_mutex_lock(&job->lock);
        program_wait(job->program, 0, NULL, &(struct err){0});
        ended = job->program->ended;
        pthread_mutex_unlock(&job->lock);
        eventfd_write(job->changed, 1);
    }
    return NULL;
}

static void release(struct job *job) {
    program_free(job->program);
    buf_drop(&job->unread);
    fd_drop(&job->changed);
    pthread_mutex_destroy(&job->lock);
    free(job);
}

static int launch(struct job *job, const struct sandbox *sandbox, struct exec_request request,
                  struct err *e) {
    char name[7];

    text_random_id(name, sizeof name);
    snprintf(job->log_path, sizeof job->log_path, "%s/job-%s.log", sandbox->guest.spills, name);
    request.spill_path = job->log_path;
    request.spill_after = 1;
    request.terminal = true;
    request.rows = ROWS;
    request.columns = COLUMNS;
    if ((job->changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) {
        return err_sys(e, "start a job");
    }
    if (program_start(sandbox, request, (struct output){on_output, job}, &job->program, e) < 0) {
        return e->code;
    }
    errno = pthread_create(&job->thread, NULL, attend, job);
    return errno ? err_sys(e, "start a job's thread") : 0;
}

int job_start(const struct sandbox *sandbox, struct exec_request request, struct job **out,
              struct err *e) {
    struct job *job = xcalloc(1, sizeof *job);

    pthread_mutex_init(&job->lock, NULL);
    job->screen.emit = keep;
    job->screen.context = job;
    job->unread = BUF_INIT(JOB_UNREAD_MAX);
    if (launch(job, sandbox, request, e) < 0) {
        release(job);
        return e->code;
    }
    *out = job;
    return 0;
}

void job_free(struct job *job) {
    shutdown(program_fd(job->program), SHUT_RDWR);
    pthread_join(job->thread, NULL);
    release(job);
}

int job_fd(const struct job *job) {
    return job->changed;
}

struct job_state job_look(struct job *job) {
    const struct program *program = job->program;

    eventfd_read(job->changed, &(eventfd_t){0});
    pthread_mutex_lock(&job->lock);
    bool failed = program->failure.code < 0;
    struct job_state state = {
        .output_ms = job->output_ms,
        .unread_lines = job->unread_lines,
        .has_unfinished_line = job->screen.is_fresh && job->screen.length > 0,
        .shows_prompt = screen_shows_prompt(&job->screen),
        .ended = program->ended,
        .failure = failed ? &program->failure : NULL,
        .reply = program->ended && !failed ? &program->reply : NULL,
    };
    pthread_mutex_unlock(&job->lock);
    return state;
}

uint64_t job_read(struct job *job, struct buf *out) {
    pthread_mutex_lock(&job->lock);
    screen_flush(&job->screen);
    uint64_t dropped = job->dropped;
    buf_add(out, buf_span(&job->unread));
    buf_drop(&job->unread);
    job->dropped = job->unread_lines = 0;
    pthread_mutex_unlock(&job->lock);
    return dropped;
}

const char *job_log_path(const struct job *job) {
    return job->log_path;
}

bool job_type(struct job *job, struct span keys) {
    pthread_mutex_lock(&job->lock);
    bool is_queued = program_queue(job->program, keys);
    pthread_mutex_unlock(&job->lock);
    return is_queued;
}

void job_stop(struct job *job, int64_t grace_ms) {
    pthread_mutex_lock(&job->lock);
    program_signal(job->program, SIGTERM, grace_ms);
    pthread_mutex_unlock(&job->lock);
}
