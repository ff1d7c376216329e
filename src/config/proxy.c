#include "config/proxy.h"

#include <unistd.h>

#include "base/paths.h"
#include "base/url.h"
#include "core/mem.h"

#define DIRECT "none"

bool proxy_is_plain(const char *text) {
    struct url url;

    return url_parse(span_of(text), &url) && url.path.len <= 1 && url.query.len == 0 &&
           !strchr(text, '#') && (url.scheme.len == 0 || span_is_nocase(url.scheme, "http"));
}

int proxy_check(const char *text, struct err *e) {
    if (proxy_is_plain(text)) {
        return 0;
    }
    return err_set(e, -EINVAL,
                   "must be " DIRECT ", or http://[USER:PASSWORD@]HOST:PORT with any \"/\", \"?\", "
                   "\"#\" or space in the password percent-encoded");
}

char *proxy_conceal(const char *text) {
    const char *at = strrchr(text, '@'), *slashes = strstr(text, "://");

    return at ? xasprintf("%.*s(hidden)%s", slashes && slashes < at ? (int)(slashes + 3 - text) : 0,
                          text, at)
              : xstrdup(text);
}

/* With its scheme and its port, which libcurl would otherwise take to be 1080. */
static char *spell_out(const char *given) {
    struct span trimmed = span_trim(span_of(given));
    SCOPED(mem) char *text = xmemdup(trimmed.ptr, trimmed.len);
    struct url url;

    if (!proxy_is_plain(text) || !url_parse(trimmed, &url)) {
        return mem_take(&text);
    }
    struct span authority = span_after(url.origin, url.scheme.len ? url.scheme.len + 3 : 0);
    return xasprintf("http://%.*s%s", SPAN_ARG(authority), url.port.len ? "" : ":80");
}

static const char *first_set(const char *const *names) {
    while (*names && !paths_getenv(*names)) {
        names++;
    }
    return *names;
}

static struct proxy choose(const struct settings *settings, const char *const *variables) {
    if (settings->proxy) {
        bool is_direct = span_is_nocase(span_of(settings->proxy), DIRECT);
        return (struct proxy){is_direct ? NULL : spell_out(settings->proxy), "--proxy"};
    }
    const char *name = first_set(variables);
    return (struct proxy){name ? spell_out(paths_getenv(name)) : NULL, name};
}

static void withhold_passwords(struct settings *settings) {
    for (char **entry = environ; *entry; entry++) {
        struct span value = span_of(*entry), name;
        if (span_split(&value, '=', &name) && name.len > strlen("_proxy") &&
            span_is_nocase(span_after(name, name.len - strlen("_proxy")), "_proxy") &&
            memchr(value.ptr, '@', value.len)) {
            SCOPED(mem) char *variable = xmemdup(name.ptr, name.len);
            settings_withhold(settings, variable);
        }
    }
}

void proxy_resolve(struct settings *settings) {
    static const char *const for_http[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    static const char *const for_https[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                            NULL};
    const char *bypass = first_set((const char *const[]){"no_proxy", "NO_PROXY", NULL});

    bypass = settings->no_proxy ? settings->no_proxy : bypass ? paths_getenv(bypass) : NULL;
    settings->proxies = (struct proxies){choose(settings, for_http), choose(settings, for_https),
                                         xstrdup(bypass ? bypass : "")};
    withhold_passwords(settings);
}

struct http_route proxy_route(const struct settings *settings) {
    const struct proxies *proxies = &settings->proxies;

    return (struct http_route){proxies->http.url, proxies->https.url, proxies->bypass,
                               settings->ca_file};
}
