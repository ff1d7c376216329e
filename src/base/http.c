#include "base/http.h"

#define CURL_DISABLE_TYPECHECK /* its macros would rewrite our calls through the table */
#include <curl/curl.h>

#include "base/library.h"
#include "base/roots.h"
#include "base/url.h"
#include "core/buf.h"
#include "core/mem.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo

#define RECEIVED_MAX (64 * MIB)
#define HEAD_MAX MIB
#define LONG_SILENCE_MS 30000

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(curl_global_init) X(curl_slist_append) X(curl_slist_free_all) \
    X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_setopt) X(curl_easy_getinfo) \
    X(curl_easy_strerror) X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_add_handle) \
    X(curl_multi_remove_handle) X(curl_multi_perform) X(curl_multi_poll) X(curl_multi_info_read) \
    X(curl_url) X(curl_url_cleanup) X(curl_url_get) X(curl_url_set)
/* clang-format on */

/* Written once, by load(). */
static struct { CURL_FUNCTIONS(LIBRARY_MEMBER) } lib;

struct http {
    struct http_route route;
    struct buf roots; /* empty unless the route adds to them */
    CURLM *multi;     /* holds the connections, from the first request on */
    CURL *easy;       /* the request under way */
    struct curl_slist *headers;
    struct buf received;
    struct buf head;             /* of the response */
    struct http_request request; /* for its limits and callback; its texts may be gone */
    bool finished;
    CURLcode result;
    char message[CURL_ERROR_SIZE];
};

static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(lib, name)
    static const struct library_symbol symbols[] = {CURL_FUNCTIONS(SYMBOL)};

    if (library_load("libcurl.so.4", "libcurl4", symbols, COUNT(symbols), failure) == 0 &&
        lib.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        err_set(failure, -ELIBBAD, "libcurl failed to start");
    }
}

int http_load(struct err *e) {
    static struct library_once once = LIBRARY_ONCE_INIT;

    return library_once(&once, load, e);
}

int http_new(const struct http_route *route, struct http **out, struct err *e) {
    SCOPED(http) struct http *http = xcalloc(1, sizeof *http);

    *http = (struct http){*route, BUF_INIT(ROOTS_MAX), .received = BUF_INIT(RECEIVED_MAX)};
    if (route->ca_file && http_trust(http, route->ca_file, e) < 0) {
        return e->code;
    }
    *out = mem_take(&http);
    return 0;
}

int http_trust(struct http *http, const char *ca_file, struct err *e) {
    if (http->roots.len == 0) {
        roots_add_system(&http->roots);
    }
    return roots_add_file(&http->roots, ca_file, e);
}

void http_finish(struct http *http) {
    if (http->easy) {
        lib.curl_multi_remove_handle(http->multi, http->easy);
        lib.curl_easy_cleanup(http->easy);
        lib.curl_slist_free_all(http->headers);
    }
    buf_clear(&http->received);
    buf_drop(&http->head);
    *http = (struct http){http->route, http->roots, http->multi, .received = http->received};
}

void http_free(struct http *http) {
    if (http) {
        http_finish(http);
        if (http->multi) {
            lib.curl_multi_cleanup(http->multi);
        }
        buf_drop(&http->received);
        buf_drop(&http->roots);
        free(http);
    }
}

static size_t on_body(char *bytes, size_t size, size_t count, void *received) {
    return buf_add(received, (struct span){bytes, size * count}) ? size * count : 0;
}

/* A proxy's answer, or a 100 Continue, may come before the response itself. */
static size_t on_head_line(char *bytes, size_t size, size_t count, void *head) {
    if (span_starts((struct span){bytes, size * count}, "HTTP/")) {
        buf_clear(head);
    }
    return on_body(bytes, size, count, head);
}

static void add_header(struct http *http, const char *header) {
    http->headers = lib.curl_slist_append(http->headers, header);
}

static void set_trust(const struct http *http) {
    struct curl_blob roots = {http->roots.ptr, http->roots.len, CURL_BLOB_NOCOPY};

    if (roots.len > 0) {
        lib.curl_easy_setopt(http->easy, CURLOPT_CAINFO_BLOB, &roots);
        lib.curl_easy_setopt(http->easy, CURLOPT_PROXY_CAINFO_BLOB, &roots);
    } else if (roots_chosen_path()) {
        lib.curl_easy_setopt(http->easy, CURLOPT_CAINFO, roots_chosen_path());
    }
}

/* NULL for none. */
static const char *choose_proxy(const struct http_route *route, const char *text) {
    struct url url;

    if (!url_parse(span_of(text), &url) || url_is_loopback(&url)) {
        return NULL;
    }
    return span_is_nocase(url.scheme, "https") ? route->https_proxy : route->http_proxy;
}

static void describe_request(struct http *http, const struct http_request *request) {
    CURL *easy = http->easy;
    const char *proxy = choose_proxy(&http->route, request->url);
    struct span body = request->json.len > 0 ? request->json : request->form;

    lib.curl_easy_setopt(easy, CURLOPT_URL, request->url);
    lib.curl_easy_setopt(easy, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
    lib.curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    lib.curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    lib.curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)request->connect_timeout_ms);
    lib.curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, http->message);
    lib.curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    lib.curl_easy_setopt(easy, CURLOPT_WRITEDATA, &http->received);
    lib.curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_head_line);
    lib.curl_easy_setopt(easy, CURLOPT_HEADERDATA, &http->head);
    lib.curl_easy_setopt(easy, CURLOPT_PROXY, proxy ? proxy : "");
    lib.curl_easy_setopt(easy, CURLOPT_NOPROXY, http->route.bypass);
    set_trust(http);
    if (body.len > 0) {
        lib.curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.ptr);
        lib.curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
        add_header(http, "Expect:"); /* or a large request waits for a go-ahead that few send */
    }
    if (request->json.len > 0) {
        add_header(http, "Content-Type: application/json");
    }
    for (size_t i = 0; i < request->headers->count; i++) {
        assert(!strpbrk(request->headers->items[i], "\r\n"));
        add_header(http, request->headers->items[i]);
    }
    lib.curl_easy_setopt(easy, CURLOPT_HTTPHEADER, http->headers);
}

static int explain_failure(const struct http *http, struct err *e) {
    const char *message = *http->message ? http->message : lib.curl_easy_strerror(http->result);

    /* libcurl quotes a proxy that it cannot make sense of, password and all. */
    if (strcasestr(message, "proxy") && strchr(message, '@')) {
        return err_set(e, -EINVAL, "the proxy's URL is malformed, or of an unknown kind");
    }
    switch (http->result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
        return err_set(e, -EHOSTUNREACH, "%s", message);
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return err_set(e, -ECONNRESET, "%s", message);
    case CURLE_PEER_FAILED_VERIFICATION:
        return err_set(e, -EKEYREJECTED, "%s", message);
    default:
        return err_set(e, -EPROTO, "%s", message);
    }
}

static void await_bytes(struct http *http, const struct cancel *cancel, int64_t until_ms) {
    struct curl_waitfd token = {cancel ? cancel->fd : -1, CURL_WAIT_POLLIN, 0};
    int64_t wake_ms = MIN(until_ms, cancel ? cancel->deadline_ms : CLOCK_NEVER);

    lib.curl_multi_poll(http->multi, &token, token.fd >= 0, clock_poll_timeout(wake_ms), NULL);
}

/* Runs the transfer until there is something to read, or it is over. */
static int advance(struct http *http, const struct cancel *cancel, struct err *e) {
    const struct http_request *request = &http->request;
    int64_t began_ms = clock_now_ms(), limit_ms = request->idle_timeout_ms;
    int64_t tell_ms = request->on_silence ? MIN(LONG_SILENCE_MS, (limit_ms + 1) / 2) : limit_ms;

    while (http->received.len == 0 && !http->finished) {
        int count;
        if (cancel_check(cancel, e) < 0) {
            return e->code;
        }
        lib.curl_multi_perform(http->multi, &count);
        const CURLMsg *done = lib.curl_multi_info_read(http->multi, &count);
        int64_t silent_ms = clock_now_ms() - began_ms;
        if (done) {
            http->finished = true;
            http->result = done->data.result;
        } else if (http->received.len > 0) {
            break;
        } else if (silent_ms >= tell_ms && tell_ms < limit_ms) {
            request->on_silence(request->context, tell_ms);
            tell_ms *= 2;
        } else if (silent_ms >= limit_ms) {
            return err_set(e, -ETIMEDOUT, "no answer for %g s", (double)limit_ms / 1000);
        } else {
            await_bytes(http, cancel, began_ms + MIN(tell_ms, limit_ms));
        }
    }
    return http->received.len == 0 && http->result != CURLE_OK ? explain_failure(http, e) : 0;
}

/* Some servers, such as Azure's, give it more finely in a header of their own. */
static int64_t find_wait_ms(const struct http *http) {
    SCOPED(mem) char *fine = http_header(http, "retry-after-ms");
    curl_off_t seconds = 0;
    uint64_t ms;

    if (fine && span_number(span_of(fine), 10, &ms) && ms > 0) {
        return (int64_t)MIN(ms, INT_MAX);
    }
    lib.curl_easy_getinfo(http->easy, CURLINFO_RETRY_AFTER, &seconds);
    return MAX(0, MIN(seconds, INT_MAX)) * 1000;
}

int http_send(struct http *http, const struct http_request *request, struct http_response *out,
              const struct cancel *cancel, struct err *e) {
    if (http_load(e) < 0) {
        return e->code;
    }
    http_finish(http);
    http->multi = http->multi ? http->multi : lib.curl_multi_init();
    http->easy = lib.curl_easy_init();
    http->request = *request;
    http->head = BUF_INIT(HEAD_MAX);
    describe_request(http, request);
    lib.curl_multi_add_handle(http->multi, http->easy);
    if (advance(http, cancel, e) < 0) {
        http_finish(http);
        return e->code;
    }
    lib.curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &out->status);
    out->retry_after_ms = find_wait_ms(http);
    return 0;
}

char *http_header(const struct http *http, const char *name) {
    SCOPED(buf) struct buf values = BUF_INIT(HEAD_MAX);
    struct span lines = buf_span(&http->head), line, key;

    while (span_split(&lines, '\n', &line)) {
        if (span_split(&line, ':', &key) && span_is_nocase(key, name)) {
            buf_printf(&values, "%s%.*s", values.len ? ", " : "", SPAN_ARG(span_trim(line)));
        }
    }
    return values.len > 0 ? buf_take(&values) : NULL;
}

/* CURLINFO_REDIRECT_URL is known only once the body has ended. */
char *http_redirect(const struct http *http) {
    SCOPED(mem) char *location = http_header(http, "Location");
    char *asked = NULL, *joined = NULL;
    CURLU *url = lib.curl_url();

    lib.curl_easy_getinfo(http->easy, CURLINFO_EFFECTIVE_URL, &asked);
    if (location && lib.curl_url_set(url, CURLUPART_URL, asked, 0) == CURLUE_OK &&
        lib.curl_url_set(url, CURLUPART_URL, location, 0) == CURLUE_OK) {
        lib.curl_url_get(url, CURLUPART_URL, &joined, 0);
    }
    lib.curl_url_cleanup(url);
    return joined; /* from malloc(), since libcurl has been given no other */
}

int http_read(struct http *http, struct span *out, const struct cancel *cancel, struct err *e) {
    if (advance(http, cancel, e) < 0) {
        return e->code;
    }
    *out = buf_span(&http->received);
    buf_consume(&http->received, out->len);
    return out->len > 0;
}
