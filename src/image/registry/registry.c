#include "image/registry/registry.h"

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

static int trust_folder(struct registry *registry, const char *docker_folder, struct err *e) {
    SCOPED(mem)
    char *pattern = xasprintf("%s/certs.d/%s/*.crt", docker_folder, registry->reference->registry);
    glob_t found = {0};
    int r = 0;

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; r == 0 && i < found.gl_pathc; i++) {
        r = http_trust(registry->http, found.gl_pathv[i], e);
    }
    globfree(&found);
    return r == -EACCES ? 0 : r;
}

int registry_open(struct registry *registry, struct err *e) {
    SCOPED(mem) char *docker_folder = docker_config_folder();
    const char *name = registry->reference->registry;
    struct url url;

    registry->host = strcmp(name, REFERENCE_HUB) == 0 ? HUB_HOST : name;
    registry->is_local = url_parse(span_of(registry->host), &url) && url_is_loopback(&url);
    if (http_load(e) < 0 || http_new(registry->route, &registry->http, e) < 0 ||
        trust_folder(registry, "/etc/docker", e) < 0) {
        return e->code;
    }
    return trust_folder(registry, docker_folder, e);
}

int registry_copy(const struct registry *registry, const struct cancel *cancel,
                  struct registry *out, struct err *e) {
    *out = (struct registry){registry->reference, registry->login, registry->route, cancel,
                             .scheme = registry->scheme};
    out->authorization = registry->authorization ? xstrdup(registry->authorization) : NULL;
    return registry_open(out, e);
}

void registry_drop(struct registry *registry) {
    http_free(mem_take(&registry->http));
    free(mem_take(&registry->authorization));
}

static int read_body(void *context, struct span *out, struct err *e) {
    struct registry *registry = context;

    return http_read(registry->http, out, registry->cancel, e);
}

struct source registry_body(struct registry *registry) {
    return (struct source){read_body, registry};
}

/* A message names the origin alone, since the rest of a URL may be a signature. */
int registry_send(struct registry *registry, struct http_request request, struct http_response *out,
                  struct err *e) {
    struct url url;

    if (!url_parse(span_of(request.url), &url) || !url_is_web(&url) || url.scheme.len == 0) {
        return err_set(e, -EBADMSG, "the registry points to a URL that is malformed");
    }
    if (url_is_loopback(&url) ? !registry->is_local : !span_is_nocase(url.scheme, "https")) {
        return err_set(e, -EBADMSG, "the registry points to %.*s, which is %s",
                       SPAN_ARG(span_head(url.origin, 200)),
                       url_is_loopback(&url) ? "this machine" : "not HTTPS");
    }
    request.connect_timeout_ms = CONNECT_TIMEOUT_MS;
    request.idle_timeout_ms = IDLE_TIMEOUT_MS;
    int r = http_send(registry->http, &request, out, registry->cancel, e);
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

int registry_refusal(struct registry *registry, const struct http_response *response,
                     struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(64 * KIB);
    SCOPED(json) json_t *body = NULL;
    const char *name = registry->reference->registry;
    long status = response->status;

    if (source_read_all(registry_body(registry), &text, e) == 0) {
        json_parse(buf_span(&text), &body, e);
    }
    SCOPED(mem)
    char *said = xasprintf("%s answered %ld%s%.400s", name, status, *reason_in(body) ? ": " : "",
                           reason_in(body));
    if (status == 401 || status == 403) {
        return err_set(
            e, -EACCES, "%s. Check the name; %s `docker login %s`", said,
            registry->login->secret ? "or renew your login with" : "if it is private, use", name);
    }
    if (status == 404) {
        return err_set(e, -ENOENT, "%s. Check the name and the tag", said);
    }
    if (response->retry_after_ms > RETRY_AFTER_MAX_MS) {
        return err_set(e, -EBUSY, "%s. Try again in %" PRId64 " minutes", said,
                       (response->retry_after_ms + 59999) / 60000);
    }
    registry->asked_pause_ms = response->retry_after_ms;
    bool may_pass = status == 408 || status == 429 || (status >= 500 && status != 501);
    return err_set(e, may_pass ? -EAGAIN : -EREMOTEIO, "%s", said);
}

bool registry_may_retry(struct registry *registry, unsigned failures, struct err *e) {
    /* With no network at all, the user should hear at once. */
    bool may_pass = e->code == -EAGAIN || e->code == -ECONNRESET || e->code == -ETIMEDOUT ||
                    (e->code == -EHOSTUNREACH && registry->scheme);

    if (!may_pass || failures >= REGISTRY_ATTEMPTS) {
        return false;
    }
    int64_t pause_ms = MAX(registry->asked_pause_ms, (int64_t)FIRST_PAUSE_MS << (failures - 1));
    registry->asked_pause_ms = 0;
    return cancel_sleep(registry->cancel, pause_ms, e) == 0;
}

static bool is_own(const char *first_url, const char *url) {
    struct url own, other;

    return url_parse(span_of(first_url), &own) && url_parse(span_of(url), &other) &&
           span_equal(own.origin, other.origin);
}

/* Follows redirects. Returns 1 if the response is the registry's own, and 0 if another host's. */
static int follow(struct registry *registry, const char *scheme, const char *path, uint64_t offset,
                  struct http_response *out, struct err *e) {
    SCOPED(mem)
    char *first = xasprintf("%s://%s/v2/%s/%s", scheme, registry->host,
                            registry->reference->repository, path);
    SCOPED(mem) char *url = xstrdup(first);

    for (int hop = 0; hop <= REDIRECTS_MAX; hop++) {
        SCOPED(strv) struct strv headers = {0};
        if (span_starts(span_of(path), "manifests/")) {
            strv_add(&headers, ACCEPT);
        }
        if (offset > 0) {
            strv_push(&headers, xasprintf("Range: bytes=%" PRIu64 "-", offset));
        }
        if (registry->authorization && is_own(first, url)) {
            strv_add(&headers, registry->authorization);
        }
        if (registry_send(registry, (struct http_request){url, &headers}, out, e) < 0) {
            return e->code;
        }
        registry->scheme = scheme;
        char *next = out->status / 100 == 3 ? http_redirect(registry->http) : NULL;
        if (!next) {
            return is_own(first, url);
        }
        free(url);
        url = next;
    }
    return err_set(e, -ELOOP, "the registry redirects more than %d times", REDIRECTS_MAX);
}

static int reach(struct registry *registry, const char *path, uint64_t offset,
                 struct http_response *out, struct err *e) {
    int r = follow(registry, registry->scheme ? registry->scheme : "https", path, offset, out, e);

    if (!registry->scheme && registry->is_local && (r == -EPROTO || r == -ECONNRESET)) {
        return follow(registry, "http", path, offset, out, e);
    }
    return r;
}

/* A token that has expired is met with a challenge, just as none is. */
static int attempt(struct registry *registry, const char *path, uint64_t offset, struct err *e) {
    struct http_response response = {0};

    int r = reach(registry, path, offset, &response, e);
    if (r > 0 && response.status == 401 && (r = token_answer(registry, e)) > 0) {
        r = reach(registry, path, offset, &response, e);
    }
    if (r < 0) {
        return r;
    }
    return response.status == 200 || (response.status == 206 && offset > 0)
               ? (int)response.status
               : registry_refusal(registry, &response, e);
}

int registry_get(struct registry *registry, const char *path, uint64_t offset, struct err *e) {
    unsigned failures = 0;
    int r;

    do {
        r = attempt(registry, path, offset, e);
    } while (r < 0 && registry_may_retry(registry, ++failures, e));
    if (r >= 0) {
        return r;
    }
    login_conceal(registry->login->secret, e);
    login_conceal(registry->authorization ? strrchr(registry->authorization, ' ') + 1 : NULL, e);
    return e->code;
}
