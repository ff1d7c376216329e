#include "guest/child.h"

#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>

#include "core/fd.h"

/* What is arranged for the program, until it starts. */
struct plumbing {
    posix_spawn_file_actions_t actions;
    int theirs[3];
};

static void plumbing_drop(struct plumbing *plumbing) {
    posix_spawn_file_actions_destroy(&plumbing->actions);
    for (size_t i = 0; i < COUNT(plumbing->theirs); i++) {
        fd_drop(&plumbing->theirs[i]);
    }
}

void child_drop(struct child *child) {
    fd_drop(&child->input);
    fd_drop(&child->outputs[0]);
    fd_drop(&child->outputs[1]);
}

void child_resize(const struct child *child, uint32_t rows, uint32_t columns) {
    struct winsize size = {.ws_row = (uint16_t)rows, .ws_col = (uint16_t)columns};
    ioctl(child->outputs[0], TIOCSWINSZ, &size);
}

static bool add_pipe(struct plumbing *plumbing, int stream, int *ours) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0) {
        return false;
    }
    plumbing->theirs[stream] = ends[stream != STDIN_FILENO];
    *ours = ends[stream == STDIN_FILENO];
    posix_spawn_file_actions_adddup2(&plumbing->actions, plumbing->theirs[stream], stream);
    return fd_set_nonblocking(*ours) == 0;
}

/* With no input, the program inherits the worker's stdin, which is /dev/null. */
static int use_pipes(struct child *child, struct plumbing *plumbing,
                     const struct exec_request *request, struct err *e) {
    if ((request->has_input && !add_pipe(plumbing, STDIN_FILENO, &child->input)) ||
        !add_pipe(plumbing, STDOUT_FILENO, &child->outputs[0]) ||
        (!request->merge_stderr && !add_pipe(plumbing, STDERR_FILENO, &child->outputs[1]))) {
        return err_sys(e, "make a pipe");
    }
    if (request->merge_stderr) {
        posix_spawn_file_actions_adddup2(&plumbing->actions, STDOUT_FILENO, STDERR_FILENO);
    }
    return 0;
}

static int use_terminal(struct child *child, struct plumbing *plumbing,
                        const struct exec_request *request, struct err *e) {
    int master = child->outputs[0] = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    char name[32];

    if (master < 0 || unlockpt(master) < 0 || ptsname_r(master, name, sizeof name) != 0 ||
        (child->input = fcntl(master, F_DUPFD_CLOEXEC, 0)) < 0) {
        return err_sys(e, "make a terminal");
    }
    child_resize(child, request->rows, request->columns);
    /* The first terminal that a session leader opens becomes its controlling terminal. */
    posix_spawn_file_actions_addopen(&plumbing->actions, STDIN_FILENO, name, O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&plumbing->actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&plumbing->actions, STDIN_FILENO, STDERR_FILENO);
    return 0;
}

static int launch(pid_t *pid, char *const argv[], const posix_spawn_file_actions_t *actions) {
    posix_spawnattr_t attributes;
    sigset_t signals;

    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int number = posix_spawnp(pid, argv[0], actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    return number;
}

int child_launch(pid_t *pid, char *const argv[], const struct strv *env,
                 const posix_spawn_file_actions_t *actions, struct err *e) {
    static char *no_variables[] = {NULL};
    char **own = environ;

    /* The search for the program goes by our own PATH. */
    environ = env->items ? env->items : no_variables;
    int number = launch(pid, argv, actions);
    environ = own;
    if (number == 0) {
        return 0;
    }
    if (number == EAGAIN || number == ENOMEM) {
        return err_set(e, -number, "the sandbox cannot start another process: %s",
                       strerror(number));
    }
    if (number == ENOEXEC) {
        return err_set(e, -ENOEXEC,
                       "%s: %s: it is for another architecture, or a script with no #! line",
                       argv[0], strerror(number));
    }
    bool searched = number == ENOENT && !strchr(argv[0], '/');
    return err_set(e, number == ENOENT ? -ENOENT : -ENOEXEC, "%s: %s", argv[0],
                   searched ? "command not found" : strerror(number));
}

int child_spawn(struct child *child, pid_t *pid, char *const argv[],
                const struct exec_request *request, struct err *e) {
    SCOPED(plumbing) struct plumbing plumbing = {.theirs = {-1, -1, -1}};

    posix_spawn_file_actions_init(&plumbing.actions);
    if ((request->terminal ? use_terminal : use_pipes)(child, &plumbing, request, e) < 0) {
        return e->code = -EIO; /* and not a code that would blame the program */
    }
    return child_launch(pid, argv, &request->env, &plumbing.actions, e);
}
