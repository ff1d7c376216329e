#include "front/batch/shift.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/signals.h"
#include "core/fd.h"
#include "core/mem.h"
#include "front/report.h"
#include "model/brake.h"

#define TICK_MS 200

/* One wish to stop can arrive as two signals: timeout(1) sends to the process and to its group. */
#define SAME_SIGNAL_MS 1000

/* So many retryable results in a row, and the rest would only fail too. */
#define STREAK_MAX 10

struct shift {
    const struct shift_plan *plan;
    struct commons commons;
    int left_fd; /* an eventfd, for each thread that ends */

    pthread_mutex_t queue_lock;
    size_t next;      /* goes through the tasks twice */
    size_t streak;    /* stays once it is STREAK_MAX */
    struct err cause; /* of its last failure */
    bool has_held_back;

    pthread_mutex_t output_lock;
    struct err failure;

    /* The first thread's own. */
    pthread_t *threads;
    size_t hired, left;
    int signal_number;
    int64_t signalled_ms;
};

/* New tasks go first, so that those that always fail cannot keep them from ever starting. */
static const struct task *take_task(struct shift *shift) {
    const struct tasks *tasks = shift->plan->tasks;
    const struct task *task = NULL;

    if (cancel_check(&(struct cancel){shift->commons.stop_fd, CLOCK_NEVER}, &(struct err){0}) < 0) {
        return NULL;
    }
    pthread_mutex_lock(&shift->queue_lock);
    for (; !task && shift->next < 2 * tasks->count; shift->next++) {
        const struct task *each = &tasks->items[shift->next % tasks->count];
        task = each->past == (shift->next < tasks->count ? TASK_NEW : TASK_RETRYABLE) ? each : NULL;
    }
    if (task && shift->streak == STREAK_MAX) {
        shift->has_held_back = true;
        task = NULL;
    }
    pthread_mutex_unlock(&shift->queue_lock);
    return task;
}

static void count_streak(struct shift *shift, const struct outcome *outcome) {
    pthread_mutex_lock(&shift->queue_lock);
    if (shift->streak < STREAK_MAX) {
        shift->streak = stint_is_retryable(outcome) ? shift->streak + 1 : 0;
        shift->cause = outcome->error;
    }
    pthread_mutex_unlock(&shift->queue_lock);
}

/* Work whose result cannot be kept is only a cost. */
static void give_up(struct shift *shift, const struct err *why) {
    pthread_mutex_lock(&shift->output_lock);
    if (shift->failure.code == 0) {
        shift->failure = *why;
    }
    pthread_mutex_unlock(&shift->output_lock);
    eventfd_write(shift->commons.stop_fd, 1);
}

static int print(struct board *board, struct span line, struct err *e) {
    int r = board_print(board, line);

    return r < 0 ? err_set(e, r, "cannot write the results to stdout: %s", strerror(-r)) : 0;
}

/* The disk is waited for outside the lock, so that one sync serves many lines. */
static int hand_in(struct shift *shift, const json_t *result, struct err *e) {
    SCOPED(buf) struct buf line = BUF_INIT(SIZE_MAX / 2);
    struct results *results = shift->plan->results;

    report_add_line(&line, result);
    pthread_mutex_lock(&shift->output_lock);
    int r = results ? results_add(results, buf_span(&line), e)
                    : print(shift->plan->board, buf_span(&line), e);
    pthread_mutex_unlock(&shift->output_lock);
    return r == 0 && results ? results_sync(results, e) : r;
}

static void do_task(struct shift *shift, const struct task *task) {
    SCOPED(outcome) struct outcome outcome = {0};
    SCOPED(json) json_t *line = NULL;
    struct err e;

    json_parse(task->line, &line, &e); /* it has been checked */
    SCOPED(mem) char *id = task_id_name(json_object_get(line, "id"));
    int64_t began_ms = board_begin_task(shift->plan->board);
    SCOPED(json) json_t *result = stint_run(&shift->commons, line, id, &outcome);
    int r = result ? hand_in(shift, result, &e) : 0;
    if (r < 0) {
        give_up(shift, &e);
    }
    count_streak(shift, &outcome);
    board_end_task(shift->plan->board, id, began_ms, result && r == 0 ? &outcome : NULL,
                   stint_is_retryable(&outcome));
}

static void *work(void *context) {
    struct shift *shift = context;

    for (const struct task *task; (task = take_task(shift));) {
        do_task(shift, task);
        eventfd_write(shift->commons.started_fd, 1); /* it may never have had a sandbox */
    }
    eventfd_write(shift->left_fd, 1);
    return NULL;
}

/* Signals are left to the first thread. Returns 0 or an errno. */
static int hire(struct shift *shift, size_t count) {
    sigset_t all, before;
    int number = 0;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (shift->hired < count &&
           (number = pthread_create(&shift->threads[shift->hired], NULL, work, shift)) == 0) {
        shift->hired++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return number;
}

static void hire_the_rest(struct shift *shift) {
    int number = hire(shift, shift->plan->jobs);

    if (number != 0) {
        board_say(shift->plan->board, STYLE_ERROR, NULL,
                  "running only %zu tasks at a time, since no more threads can be started: %s",
                  shift->hired, strerror(number));
    }
}

/* The keepers see their leases close, and remove the sandboxes by themselves. */
static void heed_signal(struct shift *shift) {
    int number = signals_take(shift->plan->signals_fd);

    if (shift->signal_number == 0) {
        shift->signal_number = number;
        shift->signalled_ms = clock_now_ms();
        eventfd_write(shift->commons.stop_fd, 1);
        board_say(shift->plan->board, STYLE_PLAIN, NULL, "stopping");
    } else if (clock_now_ms() > shift->signalled_ms + SAME_SIGNAL_MS) {
        _exit(status_exit_code(STATUS_INTERRUPTED, number));
    }
}

/* The first task starts alone. It pulls or builds the image and takes the first snapshot, which all
 * the others would otherwise do at the same time. */
static void oversee(struct shift *shift) {
    enum {
        SIGNALS,
        STARTED,
        LEFT
    };
    struct pollfd fds[] = {[SIGNALS] = {shift->plan->signals_fd, POLLIN, 0},
                           [STARTED] = {shift->commons.started_fd, POLLIN, 0},
                           [LEFT] = {shift->left_fd, POLLIN, 0}};
    eventfd_t count;

    while (shift->left < shift->hired) {
        cancel_poll(NULL, fds, COUNT(fds), clock_deadline_ms(TICK_MS), &(struct err){0});
        if (fds[SIGNALS].revents) {
            heed_signal(shift);
        }
        if (fds[STARTED].revents) {
            fds[STARTED].fd = -1;
            hire_the_rest(shift);
        }
        if (fds[LEFT].revents && eventfd_read(shift->left_fd, &count) == 0) {
            shift->left += count;
        }
        board_tick(shift->plan->board, brake_pause_ms(shift->commons.brake));
    }
}

int shift_run(const struct shift_plan *plan, struct err *e) {
    SCOPED(fd) int stop_fd = eventfd(0, EFD_CLOEXEC);
    SCOPED(fd) int started_fd = eventfd(0, EFD_CLOEXEC);
    SCOPED(fd) int left_fd = eventfd(0, EFD_CLOEXEC);
    SCOPED(mem) pthread_t *threads = xcalloc(plan->jobs, sizeof *threads);
    struct brake brake = BRAKE_INIT;
    struct shift shift = {plan,
                          {plan->leeway, plan->board, &brake, stop_fd, started_fd},
                          left_fd,
                          .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                          .output_lock = PTHREAD_MUTEX_INITIALIZER,
                          .threads = threads};

    if (stop_fd < 0 || started_fd < 0 || left_fd < 0 || (errno = hire(&shift, 1)) != 0) {
        return err_sys(e, "start the batch");
    }
    oversee(&shift);
    for (size_t i = 0; i < shift.hired; i++) {
        pthread_join(threads[i], NULL);
    }
    *e = shift.failure;
    if (e->code == 0 && shift.signal_number == 0 && shift.has_held_back) {
        return err_set(e, -ECONNABORTED,
                       "started no more tasks after %d failures in a row. The last: %s", STREAK_MAX,
                       shift.cause.msg);
    }
    return e->code < 0 ? e->code : shift.signal_number;
}
