#include "image/registry/login.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/process.h"
#include "core/fd.h"
#include "core/mem.h"
#include "image/reference.h"
#include "image/registry/docker_config.h"

/* The key under which docker files the login for images whose name has no registry. */
#define DEFAULT_SERVER "https://index.docker.io/v1/"

#define CONFIG_NAME "config.json"
#define LOGIN_MAX (64 * KIB)
#define HELPER_PATIENCE_MS 60000 /* it may be asking the user to unlock a keyring */

void login_drop(struct login *login) {
    free(login->server);
    free(login->user);
    free(login->secret);
    *login = (struct login){0};
}

static char *server_of(const char *image) {
    SCOPED(mem) char *registry = reference_registry(image);

    return xstrdup(strcmp(registry, REFERENCE_HUB) == 0 ? DEFAULT_SERVER : registry);
}

static struct span host_of(const char *server) {
    struct span rest = span_of(server), host = rest;

    (void)(span_skip(&rest, "https://") || span_skip(&rest, "http://"));
    span_split(&rest, '/', &host);
    return host;
}

/* With no user, the secret is an identity token. */
static void fill(struct login *login, const char *server, struct span user, struct span secret) {
    if (secret.len > 0 && user.len + secret.len <= LOGIN_MAX) {
        *login = (struct login){xstrdup(server), user.len > 0 ? xmemdup(user.ptr, user.len) : NULL,
                                xmemdup(secret.ptr, secret.len)};
    }
}

/* Old versions of docker filed a login under a whole URL. */
static const json_t *find_entry(json_t *auths, const char *server) {
    const json_t *entry = json_object_get(auths, server);

    for (void *each = json_object_iter(auths); each && !entry;
         each = json_object_iter_next(auths, each)) {
        if (span_equal(host_of(json_object_iter_key(each)), host_of(server))) {
            entry = json_object_iter_value(each);
        }
    }
    return entry;
}

static void from_entry(const json_t *entry, const char *server, struct login *out) {
    SCOPED(buf) struct buf pair = BUF_INIT(LOGIN_MAX);
    struct span token = json_get_span(entry, "identitytoken");
    struct span user = json_get_span(entry, "username");
    struct span password = json_get_span(entry, "password");

    if (base64_decode(&pair, json_get_span(entry, "auth")) && pair.len > 0) {
        password = buf_span(&pair);
        span_split(&password, ':', &user);
    }
    fill(out, server, token.len > 0 ? span_of("") : user, token.len > 0 ? token : password);
}

static int read_answer(int fd, const struct cancel *cancel, struct buf *answer, struct err *e) {
    int64_t deadline_ms = clock_deadline_ms(HELPER_PATIENCE_MS);
    ssize_t got;

    do {
        int ready = cancel_poll(cancel, &(struct pollfd){fd, POLLIN, 0}, 1, deadline_ms, e);
        if (ready <= 0) {
            return ready < 0 ? ready : err_set(e, -ETIMEDOUT, "it did not answer");
        }
    } while ((got = fd_read(fd, answer, 4 * KIB)) > 0);
    return got == -EFBIG ? err_set(e, -EFBIG, "its answer is too long") : 0;
}

/* Returns the helper's exit status. */
static int run_helper(char *program, const char *server, const struct cancel *cancel,
                      struct buf *answer, struct err *e) {
    int pair[2];
    pid_t pid;

    if (strchr(program, '/')) {
        return err_set(e, -EINVAL, "a helper's name cannot be a path");
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        return err_sys(e, "make a socket pair");
    }
    SCOPED(fd) int ours = pair[0];
    int r = process_start(&(struct process){program,
                                            (char *[]){program, "get", NULL},
                                            {pair[1], pair[1], -1, -1},
                                            .new_session = true},
                          &pid, e);
    close(pair[1]);
    if (r < 0) {
        return r;
    }
    fd_write_all(ours, span_of(server));
    shutdown(ours, SHUT_WR);
    r = read_answer(ours, cancel, answer, e);
    if (r < 0) {
        kill(-pid, SIGKILL);
    }
    int status = process_wait(pid);
    return r < 0 ? r : status;
}

static int from_helper(char *program, const char *server, const struct cancel *cancel,
                       struct login *out, struct err *e) {
    SCOPED(buf) struct buf answer = BUF_INIT(LOGIN_MAX);
    SCOPED(json) json_t *found = NULL;

    int status = run_helper(program, server, cancel, &answer, e);
    if (status < 0) {
        return status;
    }
    if (status > 0) {
        return strstr(buf_text(&answer), "credentials not found")
                   ? 0
                   : err_set(e, -EIO, "it exited with status %d", status);
    }
    if (json_parse(buf_span(&answer), &found, e) < 0) {
        return err_set(e, -EBADMSG, "its answer is not JSON"); /* the parser's words quote it */
    }
    struct span user = json_get_span(found, "Username");
    fill(out, server, span_is(user, "<token>") ? span_of("") : user,
         json_get_span(found, "Secret"));
    return 0;
}

/* The registry's refusal would otherwise advise a login that the user has already. */
static json_t *load_config(const struct notifier *notifier) {
    SCOPED(mem) char *folder = docker_config_folder();
    SCOPED(mem) char *path = xasprintf("%s/" CONFIG_NAME, folder);
    json_t *config = docker_config_load(CONFIG_NAME);
    struct stat st;

    if (!config && stat(path, &st) == 0 && st.st_size > 0) {
        notify(notifier, NOTICE_INFO, "pulling without a login, since %s cannot be read as JSON",
               path);
    }
    return config;
}

int login_find(const char *image, const struct notifier *notifier, const struct cancel *cancel,
               struct login *out, struct err *e) {
    SCOPED(json) json_t *config = load_config(notifier);
    SCOPED(mem) char *server = server_of(image);
    const char *helper =
        json_string_value(json_object_get(json_object_get(config, "credHelpers"), server));

    if (!helper) {
        helper = json_get_text(config, "credsStore");
    }
    if (!*helper) {
        from_entry(find_entry(json_object_get(config, "auths"), server), server, out);
        return 0;
    }
    SCOPED(mem) char *program = xasprintf("docker-credential-%s", helper);
    int r = from_helper(program, server, cancel, out, e);
    if (r < 0 && !cancel_is_cause(r)) {
        notify(notifier, NOTICE_INFO, "pulling without a login, since %s failed: %s", program,
               e->msg);
        return 0;
    }
    return r;
}

static json_t *render(const struct login *login) {
    json_t *auth =
        json_pack("{s:o, s:o}", "serveraddress", json_text_of(login->server),
                  login->user ? "password" : "identitytoken", json_text_of(login->secret));

    if (login->user) {
        json_object_set_new(auth, "username", json_text_of(login->user));
    }
    return auth;
}

static char *make_field(const char *name, const json_t *value) {
    SCOPED(buf) struct buf text = BUF_INIT(8 * LOGIN_MAX);
    SCOPED(buf) struct buf field = BUF_INIT(16 * LOGIN_MAX);

    json_write(&text, value);
    buf_printf(&field, "%s: ", name);
    base64_add_url_safe(&field, buf_span(&text));
    buf_add_text(&field, "\r\n");
    return buf_take(&field);
}

char *login_engine_field(const struct login *login) {
    SCOPED(json) json_t *auth = login->secret ? render(login) : NULL;

    return auth ? make_field("X-Registry-Auth", auth) : NULL;
}

int login_find_for_build(const struct strv *images, const struct notifier *notifier,
                         const struct cancel *cancel, char **field, struct err *e) {
    SCOPED(json) json_t *by_server = json_object();
    SCOPED(strv) struct strv asked = {0};

    for (size_t i = 0; i < images->count; i++) {
        SCOPED(login) struct login login = {0};
        SCOPED(mem) char *server = server_of(images->items[i]);
        if (!strv_has(&asked, server) &&
            login_find(images->items[i], notifier, cancel, &login, e) < 0) {
            return e->code;
        }
        strv_add(&asked, server);
        if (login.secret) {
            json_object_set_new(by_server, login.server, render(&login));
        }
    }
    *field = json_object_size(by_server) > 0 ? make_field("X-Registry-Config", by_server) : NULL;
    return 0;
}

void login_conceal(const char *secret, struct err *e) {
    if (!secret || !*secret) {
        return;
    }
    /* A long token may have been cut off with the message, so its beginning is enough. */
    size_t whole = strlen(secret), telling = MIN(whole, 16);
    char *end = e->msg + strlen(e->msg);
    for (char *at = e->msg; (at = memmem(at, (size_t)(end - at), secret, telling));) {
        size_t len = MIN(whole, (size_t)(end - at));
        memset(at, '*', len);
        at += len;
    }
}
