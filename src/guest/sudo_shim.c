#include <getopt.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "core/fd.h"
#include "core/mem.h"
#include "guest/stdio_passing.h"
#include "guest/sudo.h"

struct wishes {
    const char *user;
    bool wants_shell, only_checks;
};

/* Options about passwords and the environment are accepted and mean nothing: none is asked for,
 * and it is always kept. */
static int parse(char ***argv, struct wishes *wishes, struct err *e) {
    static const struct option words[] = {
        {"user", required_argument, NULL, 'u'},
        {"group", required_argument, NULL, 'g'},
        {"prompt", required_argument, NULL, 'p'},
        {"preserve-env", optional_argument, NULL, 'E'},
        {"set-home", no_argument, NULL, 'H'},
        {"non-interactive", no_argument, NULL, 'n'},
        {"stdin", no_argument, NULL, 'S'},
        {"login", no_argument, NULL, 'i'},
        {"shell", no_argument, NULL, 's'},
        {"validate", no_argument, NULL, 'v'},
        {0},
    };
    int count = 0, letter;

    while ((*argv)[count]) {
        count++;
    }
    while ((letter = getopt_long(count, *argv, "+u:g:p:AEHSniskKlv", words, NULL)) > 0) {
        if (letter == '?') {
            return err_set(e, -EINVAL, "usage: sudo [-EHinsv] [-u USER] [NAME=VALUE...] COMMAND");
        }
        wishes->user = letter == 'u' ? optarg : wishes->user;
        wishes->wants_shell |= letter == 'i' || letter == 's';
        wishes->only_checks |= strchr("kKlv", letter) != NULL;
    }
    *argv += optind;
    return 0;
}

static void build_request(char **words, const struct wishes *wishes, struct sudo_request *request) {
    const char *shell = getenv("SHELL");

    for (char **variable = environ; *variable; variable++) {
        strv_putenv(&request->env, *variable);
    }
    if (getuid() != 0) {
        const char *name = getenv("USER");
        SCOPED(mem) char *uid = xasprintf("%u", getuid());
        SCOPED(mem) char *gid = xasprintf("%u", getgid());
        strv_setenv(&request->env, "SUDO_USER", name ? name : uid);
        strv_setenv(&request->env, "SUDO_UID", uid);
        strv_setenv(&request->env, "SUDO_GID", gid);
    }
    strv_putenv(&request->env, "USER=root");
    strv_putenv(&request->env, "LOGNAME=root");
    strv_putenv(&request->env, "HOME=/root");
    for (; *words && strchr(*words, '=') && **words != '/'; words++) {
        strv_putenv(&request->env, *words);
    }
    if (!*words && wishes->wants_shell) {
        strv_add(&request->argv, shell ? shell : "sh");
    }
    for (; *words; words++) {
        strv_add(&request->argv, *words);
    }
    request->umask = umask(0);
    umask(request->umask);
}

static int send_request(int fd, struct sudo_request *request, struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(WIRE_MESSAGE_MAX);
    SCOPED(fd) int cwd = open(".", O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {AF_UNIX, SUDO_SOCKET};

    sudo_request_code(ENCODE_TO(&bytes), request);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !stdio_send(fd, (struct span){(const char *)&bytes.len, sizeof bytes.len}, &cwd) ||
        fd_write_all(fd, buf_span(&bytes)) < 0) {
        return errno == EACCES ? err_set(e, -EACCES, "only the sandbox's own user may use sudo")
                               : err_sys(e, "reach the sandbox's first process");
    }
    return 0;
}

static int run_as_root(struct sudo_request *request, struct err *e) {
    static const int passed_on[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGUSR1, SIGUSR2};
    SCOPED(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    unsigned char byte;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(passed_on); i++) {
        sigaddset(&set, passed_on[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    SCOPED(fd) int signals = signalfd(-1, &set, SFD_CLOEXEC);
    if (send_request(fd, request, e) < 0) {
        return e->code;
    }
    for (struct pollfd polled[] = {{fd, POLLIN, 0}, {signals, POLLIN, 0}}; !polled[0].revents;) {
        struct signalfd_siginfo info;
        if (poll(polled, COUNT(polled), -1) > 0 && polled[1].revents &&
            read(signals, &info, sizeof info) > 0) {
            send(fd, &(unsigned char){(unsigned char)info.ssi_signo}, 1, MSG_NOSIGNAL);
        }
    }
    return read(fd, &byte, 1) == 1 ? byte
                                   : err_set(e, -ECHILD, "the command could not be seen through");
}

static int switch_user(const struct passwd *user, struct strv *env, struct err *e) {
    if (user->pw_uid != getuid() && (initgroups(user->pw_name, user->pw_gid) < 0 ||
                                     setgid(user->pw_gid) < 0 || setuid(user->pw_uid) < 0)) {
        return err_set(e, -EPERM, "cannot become %s: this sandbox has only its user and root",
                       user->pw_name);
    }
    strv_setenv(env, "USER", user->pw_name);
    strv_setenv(env, "LOGNAME", user->pw_name);
    strv_setenv(env, "HOME", user->pw_dir);
    return 0;
}

static int run(char **argv, struct err *e) {
    struct wishes wishes = {.user = "root"};
    struct sudo_request request = {0};

    if (parse(&argv, &wishes, e) < 0) {
        return e->code;
    }
    build_request(argv, &wishes, &request);
    if (request.argv.count == 0) {
        return wishes.only_checks ? 0 : err_set(e, -EINVAL, "name a command to run");
    }
    if (strcmp(wishes.user, "root") != 0 && strcmp(wishes.user, "#0") != 0) {
        const struct passwd *user = getpwnam(wishes.user);
        if (!user || switch_user(user, &request.env, e) < 0) {
            return user ? e->code : err_set(e, -ENOENT, "unknown user %s", wishes.user);
        }
    } else if (getuid() != 0) {
        return run_as_root(&request, e);
    }
    environ = request.env.items;
    execvp(*request.argv.items, request.argv.items);
    return errno == ENOENT ? err_set(e, -ENOENT, "%s: command not found", *request.argv.items)
                           : err_sys(e, "%s", *request.argv.items);
}

int sudo_main(char **argv) {
    struct err e;

    fd_fill_stdio();
    int status = run(argv, &e);
    if (status < 0) {
        fprintf(stderr, "sudo: %s\n", e.msg);
    }
    return status < 0 ? 1 : status;
}
