#include "image/registry/client.h"

#include <glob.h>
#include <inttypes.h>

#include "base/url.h"
#include "core/mem.h"
#include "image/registry/docker_config.h"
#include "image/registry/token.h"

#define HUB_HOST "registry-1.docker.io"

#define CONNECT_TIMEOUT_MS 30000
#define IDLE_TIMEOUT_MS 60000
#define FIRST_PAUSE_MS 250
#define RETRY_AFTER_MAX_MS 60000
#define REDIRECTS_MAX 10

/* A registry answers 404 for a manifest whose type is not listed. */
#define ACCEPT                                                    \
    "Accept: application/vnd.oci.image.index.v1+json, "           \
    "application/vnd.oci.image.manifest.v1+json, "                \
    "application/vnd.docker.distribution.manifest.list.v2+json, " \
    "application/vnd.docker.distribution.manifest.v2+json"

static int trust_folder(struct client *client, const char *docker_folder, struct err *e) {
    SCOPED(mem)
    char *pattern = xasprintf("%s/certs.d/%s/*.crt", docker_folder, client->reference->registry);
    glob_t found = {0};
    int r = 0;

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; r == 0 && i < found.gl_pathc; i++) {
        r = http_trust(client->http, found.gl_pathv[i], e);
    }
    globfree(&found);
    return r == -EACCES ? 0 : r;
}

int client_open(struct client *client, struct err *e) {
    SCOPED(mem) char *docker_folder = docker_config_folder();
    const char *registry = client->reference->registry;
    struct url url;

    client->host = strcmp(registry, REFERENCE_HUB) == 0 ? HUB_HOST : registry;
    client->is_local = url_parse(span_of(client->host), &url) && url_is_loopback(&url);
    if (http_new(client->route, &client->http, e) < 0 ||
        trust_folder(client, "/etc/docker", e) < 0) {
        return e->code;
    }
    return trust_folder(client, docker_folder, e);
}

int client_copy(const struct client *client, const struct cancel *cancel, struct client *out,
                struct err *e) {
    *out = (struct client){client->reference, client->login, client->route, cancel,
                           .scheme = client->scheme};
    out->authorization = client->authorization ? xstrdup(client->authorization) : NULL;
    return client_open(out, e);
}

void client_drop(struct client *client) {
    http_free(mem_take(&client->http));
    free(mem_take(&client->authorization));
}

static int read_body(void *context, struct span *out, struct err *e) {
    struct client *client = context;

    return http_read(client->http, out, client->cancel, e);
}

struct source client_body(struct client *client) {
    return (struct source){read_body, client};
}

/* A message names the origin alone, since the rest of a URL may be a signature. */
int client_send(struct client *client, struct http_request request, struct http_response *out,
                struct err *e) {
    struct url url;

    if (!url_parse(span_of(request.url), &url) || !url_is_web(&url) || url.scheme.len == 0) {
        return err_set(e, -EBADMSG, "the registry points to a URL that is malformed");
    }
    if (url_is_loopback(&url) ? !client->is_local : !span_is_nocase(url.scheme, "https")) {
        return err_set(e, -EBADMSG, "the registry points to %.*s, which is %s",
                       SPAN_ARG(span_head(url.origin, 200)),
                       url_is_loopback(&url) ? "this machine" : "not HTTPS");
    }
    request.connect_timeout_ms = CONNECT_TIMEOUT_MS;
    request.idle_timeout_ms = IDLE_TIMEOUT_MS;
    int r = http_send(client->http, &request, out, client->cancel, e);
    if (r == -EKEYREJECTED) {
        return err_set(e, r, "%.*s: %.600s. Name its authority with --ca-file",
                       SPAN_ARG(span_head(url.origin, 200)), e->msg);
    }
    return r < 0 && !cancel_is_cause(r) ? err_wrap(e, "%.*s", SPAN_ARG(span_head(url.origin, 200)))
                                        : r;
}

/* Registries and token servers each have their own form. */
static const char *reason_in(const json_t *body) {
    const json_t *first = json_array_get(json_object_get(body, "errors"), 0);
    const char *texts[] = {json_get_text(first, "message"), json_get_text(first, "code"),
                           json_get_text(body, "details"), json_get_text(body, "error")};

    for (size_t i = 0; i < COUNT(texts); i++) {
        if (*texts[i]) {
            return texts[i];
        }
    }
    return "";
}

int client_refusal(struct client *client, const struct http_response *response, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(64 * KIB);
    SCOPED(json) json_t *body = NULL;
    const char *registry = client->reference->registry;
    long status = response->status;

    if (source_read_all(client_body(client), &text, e) == 0) {
        json_parse(buf_span(&text), &body, e);
    }
    SCOPED(mem)
    char *said = xasprintf("%s answered %ld%s%.400s", registry, status,
                           *reason_in(body) ? ": " : "", reason_in(body));
    if (status == 401 || status == 403) {
        return err_set(e, -EACCES, "%s. Check the name; %s `docker login %s`", said,
                       client->login->secret ? "or renew your login with" : "if it is private, use",
                       registry);
    }
    if (status == 404) {
        return err_set(e, -ENOENT, "%s. Check the name and the tag", said);
    }
    if (response->retry_after_ms > RETRY_AFTER_MAX_MS) {
        return err_set(e, -EBUSY, "%s. Try again in %" PRId64 " minutes", said,
                       (response->retry_after_ms + 59999) / 60000);
    }
    client->asked_pause_ms = response->retry_after_ms;
    bool may_pass = status == 408 || status == 429 || (status >= 500 && status != 501);
    return err_set(e, may_pass ? -EAGAIN : -EREMOTEIO, "%s", said);
}

bool client_may_retry(struct client *client, unsigned failures, struct err *e) {
    /* With no network at all, the user should hear at once. */
    bool may_pass = e->code == -EAGAIN || e->code == -ECONNRESET || e->code == -ETIMEDOUT ||
                    (e->code == -EHOSTUNREACH && client->scheme);

    if (!may_pass || failures >= CLIENT_ATTEMPTS) {
        return false;
    }
    int64_t pause_ms = MAX(client->asked_pause_ms, (int64_t)FIRST_PAUSE_MS << (failures - 1));
    client->asked_pause_ms = 0;
    return cancel_sleep(client->cancel, pause_ms, e) == 0;
}

static bool is_own(const char *first_url, const char *url) {
    struct url own, other;

    return url_parse(span_of(first_url), &own) && url_parse(span_of(url), &other) &&
           span_equal(own.origin, other.origin);
}

/* Follows redirects. Returns 1 if the response is the registry's own, and 0 if another host's. */
static int follow(struct client *client, const char *scheme, const char *path, uint64_t offset,
                  struct http_response *out, struct err *e) {
    SCOPED(mem)
    char *first =
        xasprintf("%s://%s/v2/%s/%s", scheme, client->host, client->reference->repository, path);
    SCOPED(mem) char *url = xstrdup(first);

    for (int hop = 0; hop <= REDIRECTS_MAX; hop++) {
        SCOPED(strv) struct strv headers = {0};
        if (span_starts(span_of(path), "manifests/")) {
            strv_add(&headers, ACCEPT);
        }
        if (offset > 0) {
            strv_push(&headers, xasprintf("Range: bytes=%" PRIu64 "-", offset));
        }
        if (client->authorization && is_own(first, url)) {
            strv_add(&headers, client->authorization);
        }
        if (client_send(client, (struct http_request){url, &headers}, out, e) < 0) {
            return e->code;
        }
        client->scheme = scheme;
        char *next = out->status / 100 == 3 ? http_redirect(client->http) : NULL;
        if (!next) {
            return is_own(first, url);
        }
        free(url);
        url = next;
    }
    return err_set(e, -ELOOP, "the registry redirects more than %d times", REDIRECTS_MAX);
}

static int reach(struct client *client, const char *path, uint64_t offset,
                 struct http_response *out, struct err *e) {
    int r = follow(client, client->scheme ? client->scheme : "https", path, offset, out, e);

    if (!client->scheme && client->is_local && (r == -EPROTO || r == -ECONNRESET)) {
        return follow(client, "http", path, offset, out, e);
    }
    return r;
}

/* A token that has expired is met with a challenge, just as none is. */
static int attempt(struct client *client, const char *path, uint64_t offset, struct err *e) {
    struct http_response response = {0};

    int r = reach(client, path, offset, &response, e);
    if (r > 0 && response.status == 401 && (r = token_answer(client, e)) > 0) {
        r = reach(client, path, offset, &response, e);
    }
    if (r < 0) {
        return r;
    }
    return response.status == 200 || (response.status == 206 && offset > 0)
               ? (int)response.status
               : client_refusal(client, &response, e);
}

int client_get(struct client *client, const char *path, uint64_t offset, struct err *e) {
    unsigned failures = 0;
    int r;

    do {
        r = attempt(client, path, offset, e);
    } while (r < 0 && client_may_retry(client, ++failures, e));
    if (r >= 0) {
        return r;
    }
    login_conceal(client->login->secret, e);
    login_conceal(client->authorization ? strrchr(client->authorization, ' ') + 1 : NULL, e);
    return e->code;
}
