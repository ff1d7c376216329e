#include "serve/rpc/server.h"

#include <sys/eventfd.h>

#include "base/process.h"
#include "core/fd.h"
#include "core/mem.h"
#include "serve/rpc/boxes.h"
#include "serve/rpc/framing.h"
#include "serve/rpc/method.h"

#define CALLS_MAX 4096
#define DESCRIPTORS_WANTED (5 * CALLS_MAX)

struct server {
    int in_fd, out_fd, ending_fd;
    struct outlet outlet;
    struct boxes boxes;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t ended, wanted;
    struct task *tasks; /* whose ids are in use */
    size_t thread_count;
    bool has_idle_thread, is_ending;
    struct task *handed; /* to the idle thread, which has yet to wake */
};

struct task {
    struct task *next;
    struct server *server;
    const struct rpc_method *method;
    struct rpc_call call;
};

static void task_drop(struct task **variable) {
    SCOPED(mem) struct task *task = mem_take(variable);

    if (task) {
        rpc_call_drop(&task->call);
    }
}

/* Under the lock. */
static struct task **find_task(struct server *server, json_int_t id) {
    struct task **link = &server->tasks;

    while (*link && (*link)->call.id != id) {
        link = &(*link)->next;
    }
    return link;
}

/* Takes the task. Its id is free again by the time that the client hears of the ending. */
static void run_task(struct task *task) {
    struct server *server = task->server;
    struct rpc_call *call = &task->call;
    SCOPED(json) json_t *result = json_object();
    struct err e;

    int r = task->method->needs_no_sandbox ? task->method->run(call, result, &e)
                                           : boxes_visit(call, task->method, result, &e);
    pthread_mutex_lock(&server->lock);
    *find_task(server, call->id) = task->next;
    pthread_mutex_unlock(&server->lock);

    if (r < 0) {
        rpc_call_send_failure(call, &e);
    } else {
        rpc_call_send_result(call, result);
    }
    task_drop(&task);
}

/* One thread stays for the next call, since a new one costs as much as a small call does. NULL for
 * a thread that is to end, and is no longer counted. */
static struct task *await_task(struct server *server) {
    struct task *task = NULL;

    pthread_mutex_lock(&server->lock);
    if (!server->has_idle_thread) {
        server->has_idle_thread = true;
        while (!server->handed && !server->is_ending) {
            pthread_cond_wait(&server->wanted, &server->lock);
        }
        server->has_idle_thread = false;
        task = mem_take(&server->handed);
    }
    if (!task) {
        server->thread_count--;
        pthread_cond_signal(&server->ended);
    }
    pthread_mutex_unlock(&server->lock);
    return task;
}

static void *run_tasks(void *first) {
    struct server *server = ((struct task *)first)->server;

    for (struct task *task = first; task; task = await_task(server)) {
        run_task(task);
    }
    return NULL;
}

/* Under the lock. */
static int start_thread(struct server *server, struct task *task, struct err *e) {
    pthread_t thread;

    if (server->thread_count == CALLS_MAX) {
        return err_set(e, -EAGAIN, "%d calls are running; wait for one to end", CALLS_MAX);
    }
    int r = pthread_create(&thread, NULL, run_tasks, task);
    if (r != 0) {
        return err_set(e, -r, "start a thread for the call: %s", strerror(r));
    }
    pthread_detach(thread);
    server->thread_count++;
    return 0;
}

/* Under the lock. Takes the task, unless it fails. */
static int launch(struct server *server, struct task **task, struct err *e) {
    if (server->has_idle_thread && !server->handed) {
        server->handed = *task;
    } else if (start_thread(server, *task, e) < 0) {
        return e->code;
    }
    (*task)->next = server->tasks;
    server->tasks = mem_take(task);
    return 0;
}

static bool feed(struct rpc_call *call, const struct rpc_message *message) {
    bool is_last = json_is_true(json_object_get(message->head, "end"));

    return (message->bytes.len == 0 && !is_last) || rpc_call_feed(call, message->bytes, is_last);
}

/* Under the lock. */
static int begin_call(struct server *server, json_int_t id, const struct rpc_message *message,
                      struct err *e) {
    SCOPED(task) struct task *task = xcalloc(1, sizeof *task);
    json_t *params = json_object_get(message->head, "params");
    struct rpc_call *call = &task->call;

    task->server = server;
    *call = (struct rpc_call){id, params ? json_incref(params) : json_object(), &server->outlet,
                              .boxes = &server->boxes};
    json_object_del(message->head, "params"); /* the call's thread has them to itself */
    if (rpc_call_init(call, json_get_count(message->head, "window"), e) < 0 ||
        rpc_method_find(json_get_text(message->head, "method"), call->params, &task->method, e) <
            0) {
        return e->code;
    }
    feed(call, message);
    return launch(server, &task, e);
}

/* Under the lock. */
static int steer_call(struct rpc_call *call, const struct rpc_message *message, struct err *e) {
    if (json_object_get(message->head, "method")) {
        return err_set(e, RPC_PROTOCOL, "the id %lld is that of a call that has not ended",
                       call->id);
    }
    if (!feed(call, message)) {
        return err_set(e, RPC_PROTOCOL, "call %lld was sent more input than it gave credit for",
                       call->id);
    }
    if (json_object_get(message->head, "credit")) {
        rpc_call_credit(call, json_get_count(message->head, "credit"));
    }
    if (json_is_true(json_object_get(message->head, "cancel"))) {
        rpc_call_cancel(call);
    }
    return 0;
}

/* Fails only if the connection cannot go on. */
static int dispatch(struct server *server, const struct rpc_message *message, struct err *e) {
    json_t *id = json_object_get(message->head, "id");
    int r = 0;

    if (!json_is_integer(id)) {
        return err_set(e, RPC_PROTOCOL, "a message needs an \"id\" that is an integer");
    }
    pthread_mutex_lock(&server->lock);
    struct task *task = *find_task(server, json_integer_value(id));
    if (task) {
        r = steer_call(&task->call, message, e);
    } else if (json_object_get(message->head, "method")) {
        r = begin_call(server, json_integer_value(id), message, e);
    }
    bool is_handed = server->handed;
    pthread_mutex_unlock(&server->lock);
    if (is_handed) {
        /* Any sooner, and it would wake to find the lock held. */
        pthread_cond_signal(&server->wanted);
    }

    if (r < 0 && !task) {
        outlet_send(&server->outlet, rpc_failure(id, e));
    }
    return task ? r : 0;
}

/* Returns 0 once the client has closed either end. */
static int read_more(const struct server *server, struct buf *pending, const struct cancel *cancel,
                     struct err *e) {
    struct pollfd fds[] = {{server->in_fd, POLLIN, 0}, {server->out_fd, 0, 0}};

    if (cancel_poll(cancel, fds, COUNT(fds), CLOCK_NEVER, e) < 0) {
        return e->code;
    }
    ssize_t got = fds[1].revents ? 0 : fd_read(server->in_fd, pending, RPC_BYTES_MAX);
    return got > 0 || got == -EAGAIN;
}

static int serve(struct server *server, const struct cancel *cancel, struct err *e) {
    SCOPED(rpc_reader) struct rpc_reader reader = RPC_READER_INIT;

    for (;;) {
        SCOPED(rpc_message) struct rpc_message message = {0};

        int r = rpc_next(&reader, &message, e);
        if (r < 0 || (r > 0 && dispatch(server, &message, e) < 0)) {
            e->code = RPC_PROTOCOL;
            outlet_send(&server->outlet, rpc_failure(NULL, e));
            return e->code;
        }
        if (r == 0 && (r = read_more(server, &reader.pending, cancel, e)) <= 0) {
            return r;
        }
    }
}

static void end_calls(struct server *server) {
    eventfd_write(server->ending_fd, 1);
    pthread_mutex_lock(&server->lock);
    for (struct task *task = server->tasks; task; task = task->next) {
        rpc_call_cancel(&task->call);
    }
    server->is_ending = true;
    pthread_cond_signal(&server->wanted);
    while (server->thread_count > 0) {
        pthread_cond_wait(&server->ended, &server->lock);
    }
    pthread_mutex_unlock(&server->lock);
}

int rpc_serve(const struct flags *flags, int signals_fd, struct err *e) {
    SCOPED(fd) int in_fd = -1;
    SCOPED(fd) int out_fd = -1;
    SCOPED(fd) int ending_fd = eventfd(0, EFD_CLOEXEC);
    struct err later;

    if (ending_fd < 0 || !process_take_stdio(&in_fd, &out_fd)) {
        return err_sys(e, "take stdin and stdout");
    }
    process_raise_file_limit(DESCRIPTORS_WANTED);
    struct server server = {in_fd,
                            out_fd,
                            ending_fd,
                            .boxes = BOXES_INIT(flags),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .ended = PTHREAD_COND_INITIALIZER,
                            .wanted = PTHREAD_COND_INITIALIZER};
    outlet_init(&server.outlet, out_fd, signals_fd, ending_fd);
    outlet_send(&server.outlet,
                json_pack("{s:s, s:i}", "hutch", HUTCH_VERSION, "protocol", RPC_VERSION));

    int r = serve(&server, &(struct cancel){signals_fd, CLOCK_NEVER}, e);
    end_calls(&server);
    return boxes_leave_all(&server.boxes, r < 0 ? &later : e) || r < 0 ? r : e->code;
}
