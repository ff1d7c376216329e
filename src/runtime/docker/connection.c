#include "runtime/docker/connection.h"

#include <ctype.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/process.h"
#include "base/socket.h"
#include "base/tls.h"
#include "base/url.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/strv.h"
#include "core/utf8.h"

#define CONNECT_PATIENCE_MS 10000
#define LAST_WORDS_PATIENCE_MS 1000
#define LAST_WORDS_MAX 500

static char *text_of(struct span s) {
    return xmemdup(s.ptr, s.len);
}

/* Returns the end to write to. Nobody reads until the stream ends, so a writer must never wait. */
static int open_complaints(struct connection *connection, struct err *e) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        return err_sys(e, "make a pipe");
    }
    connection->complaints = ends[0];
    return ends[1];
}

/* NULL if there is no such file. */
static char *find_pem(const struct docker_endpoint *endpoint, const char *name) {
    SCOPED(mem) char *path = xasprintf("%s/%s.pem", endpoint->certificates, name);
    return access(path, F_OK) == 0 || errno != ENOENT ? mem_take(&path) : NULL;
}

static int start_tls(const struct docker_endpoint *endpoint, const char *host,
                     const struct cancel *cancel, struct connection *connection, struct err *e) {
    SCOPED(mem) char *authorities = find_pem(endpoint, "ca");
    SCOPED(mem) char *certificate = find_pem(endpoint, "cert");
    SCOPED(mem) char *key = xasprintf("%s/key.pem", endpoint->certificates);
    SCOPED(fd) int complaints = open_complaints(connection, e);
    struct tls_client client = {host, endpoint->unverified, authorities, certificate, key};

    if (complaints < 0) {
        return e->code;
    }
    connection->fd = tls_connect(&client, fd_take(&connection->fd), complaints, cancel, e);
    return MIN(connection->fd, 0);
}

static int open_tcp(const struct docker_endpoint *endpoint, const struct url *url,
                    const struct cancel *cancel, struct connection *connection, struct err *e) {
    SCOPED(mem) char *host = text_of(url->host);
    SCOPED(mem) char *port = text_of(url->port);
    const char *usual_port = endpoint->certificates ? "2376" : "2375";
    int64_t deadline_ms =
        MIN(clock_deadline_ms(CONNECT_PATIENCE_MS), cancel ? cancel->deadline_ms : CLOCK_NEVER);
    int patience_ms = clock_poll_timeout(deadline_ms);

    connection->fd = socket_connect_tcp(host, *port ? port : usual_port, MAX(patience_ms, 1), e);
    if (connection->fd < 0) {
        return e->code;
    }
    return endpoint->certificates ? start_tls(endpoint, host, cancel, connection, e) : 0;
}

/* ssh hands the command to a shell over there, and may hand user and host to one over here, in a
 * ProxyCommand. So each is made of characters that mean nothing to any shell. */
static bool is_inert(struct span word) {
    for (size_t i = 0; i < word.len; i++) {
        if (!isalnum((unsigned char)word.ptr[i]) && !strchr("._-+:@/", word.ptr[i])) {
            return false;
        }
    }
    return !span_starts(word, "-");
}

static void ssh_arguments(const struct url *url, struct strv *argv) {
    static const char *const fixed[] = {
        "ssh",
        "-Tax",            /* no terminal; neither the agent nor the display goes along */
        "-oBatchMode=yes", /* the keeper has no terminal to ask on */
        "-oConnectTimeout=10",
        "-oServerAliveInterval=60",
        "-oServerAliveCountMax=10",
        "-oClearAllForwardings=yes",
        "-oRemoteCommand=none",
    };

    for (size_t i = 0; i < COUNT(fixed); i++) {
        strv_add(argv, fixed[i]);
    }
    if (url->user.len > 0) {
        strv_push(argv, xasprintf("-l%.*s", SPAN_ARG(url->user)));
    }
    if (url->port.len > 0) {
        strv_push(argv, xasprintf("-p%.*s", SPAN_ARG(url->port)));
    }
    strv_add(argv, "--");
    strv_push(argv, text_of(url->host));
    strv_add(argv, "docker");
    if (url->path.len > strlen("/")) {
        strv_push(argv, xasprintf("--host=unix://%.*s", SPAN_ARG(url->path)));
    }
    strv_add(argv, "system");
    strv_add(argv, "dial-stdio");
}

static int open_ssh(const struct url *url, struct connection *connection, struct err *e) {
    SCOPED(strv) struct strv argv = {0};
    int pair[2];

    if (!is_inert(url->user) || !is_inert(url->host) || !is_inert(url->path) || url->query.len) {
        return err_set(e, -EINVAL,
                       "user, host and path may hold only letters, digits and ._-+:@/, and not "
                       "begin with a dash");
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        return err_sys(e, "make a socket pair");
    }
    connection->fd = pair[0];
    SCOPED(fd) int theirs = pair[1];
    SCOPED(fd) int complaints = open_complaints(connection, e);
    if (complaints < 0) {
        return e->code;
    }
    ssh_arguments(url, &argv);
    return process_start(&(struct process){"ssh", argv.items, {theirs, theirs, complaints, -1}},
                         &connection->ssh, e);
}

int connection_open(const struct docker_endpoint *endpoint, const struct cancel *cancel,
                    struct connection *out, struct err *e) {
    SCOPED(connection) struct connection connection = CONNECTION_INIT;
    struct span address = span_of(endpoint->address);
    struct url url;
    int r;

    if (span_skip(&address, "unix://")) {
        r = connection.fd = socket_connect_unix(address.ptr, e);
    } else if (span_starts(address, "tcp://") && url_parse(address, &url)) {
        r = open_tcp(endpoint, &url, cancel, &connection, e);
    } else if (span_starts(address, "ssh://") && url_parse(address, &url)) {
        r = open_ssh(&url, &connection, e);
    } else {
        r = err_set(e, -EINVAL,
                    "an address is unix://PATH, tcp://HOST[:PORT] or ssh://[USER@]HOST[:PORT]");
    }
    if (r < 0) {
        return r;
    }
    *out = connection_take(&connection);
    return 0;
}

void connection_drop(struct connection *connection) {
    fd_drop(&connection->fd);
    fd_drop(&connection->complaints);
    if (connection->ssh > 0) {
        kill(connection->ssh, SIGKILL);
        process_wait(connection->ssh);
    }
    *connection = CONNECTION_INIT;
}

/* ssh may close the stream first and say why afterwards. */
static void read_complaints(int fd, struct buf *words) {
    int64_t deadline_ms = clock_deadline_ms(LAST_WORDS_PATIENCE_MS);
    struct err ignored;

    while (cancel_poll(NULL, &(struct pollfd){fd, POLLIN, 0}, 1, deadline_ms, &ignored) > 0 &&
           fd_read(fd, words, 4 * KIB) > 0) {
    }
}

int connection_explain(const struct connection *connection, struct err *e) {
    SCOPED(buf) struct buf words = BUF_INIT(64 * KIB);
    SCOPED(buf) struct buf joined = BUF_INIT(4 * LAST_WORDS_MAX);
    struct span line;

    if (connection->complaints >= 0) {
        read_complaints(connection->complaints, &words);
    }
    /* The cause comes last, after any banner. */
    struct span rest = utf8_tail(span_trim(buf_span(&words)), LAST_WORDS_MAX);
    while (span_split(&rest, '\n', &line)) {
        line = span_trim(line);
        line.len -= span_ends(line, ".");
        buf_printf(&joined, "%s%.*s", joined.len && line.len ? "; " : "", SPAN_ARG(line));
    }
    return err_set(e, -ECONNRESET, "%s",
                   joined.len > 0 ? buf_text(&joined) : "the engine closed the connection");
}
