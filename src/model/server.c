#include "model/server.h"

#include "base/paths.h"
#include "base/url.h"
#include "config/proxy.h"
#include "core/mem.h"
#include "model/menu.h"

#define LM_STUDIO_URL "http://127.0.0.1:1234/v1"

#define LOCAL_PATIENCE_MS 3000
#define NAMED_PATIENCE_MS 20000

static const struct {
    const char *name, *url;
} local_servers[] = {
    {"LM Studio", LM_STUDIO_URL},
    {"Ollama", "http://127.0.0.1:11434/v1"},
    {"llama.cpp", "http://127.0.0.1:8080/v1"},
};

struct search {
    const struct settings *settings;
    const struct provider *provider; /* NULL unless the user named one */
    struct http *http;
    const struct cancel *cancel;
};

void server_drop(struct server *server) {
    free(server->base_url);
    free(server->query);
    free(server->model);
    strv_drop(&server->headers);
    *server = (struct server){0};
}

static void strip_suffix(struct span *text, const char *suffix) {
    while (span_ends(*text, suffix)) {
        text->len -= strlen(suffix);
    }
}

/* With no scheme, a name with a dot and no port is out on the web; anything else is nearby. */
static const char *missing_scheme(const struct url *url) {
    bool has_name =
        url->host.ptr[url->host.len - 1] > '9' && memchr(url->host.ptr, '.', url->host.len);
    bool secure = span_is(url->port, "443") || (url->port.len == 0 && has_name);

    return url->scheme.len > 0 ? "" : secure ? "https://" : "http://";
}

void server_set_url(struct server *server, const char *typed) {
    struct url url;

    if (!url_parse(span_trim(span_of(typed)), &url)) {
        abort(); /* the option's check lets no such URL through */
    }
    struct span path = url.path;
    strip_suffix(&path, "/");
    bool is_whole = span_ends(path, server->provider->path);
    strip_suffix(&path, server->provider->path);
    bool lacks_version =
        !is_whole && (path.len == 0 || (server->provider->adds_version && !span_ends(path, "/v1")));
    free(server->base_url);
    free(server->query);
    server->base_url = xasprintf("%s%.*s%.*s%s", missing_scheme(&url), SPAN_ARG(url.origin),
                                 SPAN_ARG(path), lacks_version ? "/v1" : "");
    server->query = xmemdup(url.query.ptr, url.query.len);
}

char *server_url(const struct server *server, const char *path) {
    return xasprintf("%s%s%s", server->base_url, path, server->query);
}

bool server_is_hosted(const struct server *server) {
    struct url url;

    return url_parse(span_of(server->base_url), &url) && span_is(url.scheme, "https") &&
           url.port.len == 0;
}

int server_unreachable(const struct server *server, struct err *e) {
    return err_set(e, e->code,
                   "cannot reach the model server at %s: %s. %s, or name another with --base-url",
                   server->base_url, e->msg,
                   server_is_hosted(server) ? "Check the network and --proxy" : "Start it");
}

static bool is_at(const struct server *server, const char *typed) {
    SCOPED(server) struct server other = {server->provider};
    struct url a, b;

    if (!typed || !url_parse(span_trim(span_of(typed)), &b)) {
        return false;
    }
    server_set_url(&other, typed);
    return url_parse(span_of(server->base_url), &a) && url_parse(span_of(other.base_url), &b) &&
           span_equal(a.scheme, b.scheme) && span_equal(a.port, b.port) &&
           (span_equal(a.host, b.host) ||
            (span_is(a.host, "localhost") && span_is(b.host, "127.0.0.1")));
}

static const char *own_key(const struct settings *settings, const struct provider *provider) {
    return *(const char *const *)((const char *)settings + provider->key_offset);
}

static const char *own_url(const struct provider *provider) {
    const char *url = paths_getenv(provider->url_variable);

    return url ? url : provider->url;
}

static const char *find_key(const struct settings *settings, const struct server *server) {
    const char *lm_studio_url = paths_getenv("LM_STUDIO_BASE_URL");

    if (settings->api_key && server->is_named &&
        (!settings->api_key_url || is_at(server, settings->api_key_url))) {
        return settings->api_key;
    }
    if (settings->lm_studio_api_key &&
        is_at(server, lm_studio_url ? lm_studio_url : LM_STUDIO_URL)) {
        return settings->lm_studio_api_key;
    }
    return is_at(server, own_url(server->provider)) ? own_key(settings, server->provider) : NULL;
}

static void aim(struct server *server, const struct settings *settings,
                const struct provider *provider, const char *url) {
    server_drop(server);
    server->provider = provider ? provider : providers[0];
    server->is_named = settings->base_url && url == settings->base_url;
    server_set_url(server, url);
    server->key = find_key(settings, server);
    server->provider->add_headers(&server->headers, server->key);
}

bool server_is_own(const struct server *server) {
    return is_at(server, server->provider->url);
}

/* Sets server->model to `wanted` if the server has it or, with none wanted, to its first. */
static int pick_model(const struct search *search, struct server *server, const char *wanted,
                      struct err *e) {
    int64_t patience_ms = server->is_named ? NAMED_PATIENCE_MS : LOCAL_PATIENCE_MS;
    SCOPED(menu) struct menu menu = {0};

    if (menu_fetch(&menu, server, search->http, patience_ms, search->cancel, e) < 0) {
        return e->code;
    }
    const struct offer *offer = menu_find(&menu, wanted);
    if (!offer) {
        return err_set(e, -ENODATA,
                       "%s offers no chat model. Load one there, or name it with --model",
                       server->base_url);
    }
    server->model = xstrdup(offer->name);
    return 0;
}

/* Returns the name of the first local server that has such a model, or NULL. `e` then tells of one
 * that did answer, if any did. */
static const char *find_local(const struct search *search, const char *wanted, struct server *out,
                              struct err *e) {
    e->code = 0;
    for (size_t i = 0; i < COUNT(local_servers) && !cancel_is_cause(e->code); i++) {
        struct err why;
        aim(out, search->settings, search->provider, local_servers[i].url);
        int r = pick_model(search, out, wanted, &why);
        if (r == 0) {
            return local_servers[i].name;
        }
        if (cancel_is_cause(r) || (r != -EHOSTUNREACH && e->code == 0)) {
            *e = why;
        }
    }
    return NULL;
}

static int found_nothing(const struct settings *settings, struct err *e) {
    const char *advice = settings->api_key
                             ? "Your API key needs --base-url to say which server it is for"
                             : "Start one, name a server with --base-url, or set the provider's "
                               "key: OPENAI_API_KEY or ANTHROPIC_API_KEY";

    return err_set(e, -ENOENT,
                   "found no model: LM Studio (port 1234), Ollama (11434) and llama.cpp (8080) "
                   "offer none. %s%s%s",
                   advice, e->code < 0 ? ". Note that " : "", e->code < 0 ? e->msg : "");
}

/* A provider whose key is set: the one that was named, else the maker of the model, else any. */
static const struct provider *find_paid(const struct search *search) {
    const char *model = search->settings->model;
    const struct provider *found = NULL;

    for (const struct provider *const *each = providers; *each; each++) {
        bool is_maker = model && span_starts(span_of(model), (*each)->model_prefix);
        if (own_key(search->settings, *each) && (!search->provider || search->provider == *each) &&
            (!found || is_maker)) {
            found = *each;
        }
    }
    return found;
}

static int aim_at_own(const struct search *search, const struct provider *provider,
                      struct server *out, struct err *e) {
    const char *typed = own_url(provider), *model = search->settings->model;
    struct url url;

    if (!url_parse(span_trim(span_of(typed)), &url) || !url_is_web(&url)) {
        return err_set(e, -EINVAL, "%s must be a URL such as %s, with no password in it",
                       provider->url_variable, provider->url);
    }
    aim(out, search->settings, provider, typed);
    out->model = xstrdup(model ? model : provider->default_model);
    return 0;
}

static int discover(const struct search *search, struct server *out, const char **name,
                    struct err *e) {
    const struct settings *settings = search->settings;
    const struct provider *named = search->provider, *paid = find_paid(search);

    if (named && (paid || paths_getenv(named->url_variable))) {
        *name = named->title;
        return aim_at_own(search, named, out, e);
    }
    if ((*name = find_local(search, settings->model, out, e))) {
        return 0;
    }
    if (cancel_is_cause(e->code)) {
        return e->code;
    }
    if (paid) {
        *name = paid->title;
        return aim_at_own(search, paid, out, e);
    }
    if (!settings->model || !(*name = find_local(search, NULL, out, e))) {
        return cancel_is_cause(e->code) ? e->code : found_nothing(settings, e);
    }
    /* A server may know a model by more names than it lists. */
    free(out->model);
    out->model = xstrdup(settings->model);
    return 0;
}

/* The provider whose own variable gave the base URL, if one did. */
static const struct provider *find_url_giver(const struct settings *settings) {
    const struct provider *const *each = providers;
    const char *source = option_source(OPTION_OF(base_url), settings);

    while (*each && !(source && strcmp(source, (*each)->url_variable) == 0)) {
        each++;
    }
    return *each;
}

static const struct provider *guess_provider(const char *typed) {
    struct url url;

    for (const struct provider *const *each = providers; *each; each++) {
        SCOPED(server) struct server server = {*each};
        server_set_url(&server, typed);
        if (server_is_own(&server) ||
            (url_parse(span_trim(span_of(typed)), &url) && span_ends(url.path, (*each)->path))) {
            return *each;
        }
    }
    return NULL;
}

int server_choose(const struct settings *settings, struct http *http,
                  const struct notifier *notifier, const struct cancel *cancel, struct server *out,
                  struct err *e) {
    struct search search = {settings, provider_find(settings->provider), http, cancel};
    const struct provider *giver = find_url_giver(settings);
    const struct provider *provider = search.provider ? search.provider : giver;
    const char *name = NULL;

    if (settings->found_url) {
        aim(out, settings, provider_find(settings->found_provider), settings->found_url);
        out->model = xstrdup(settings->model);
        return 0;
    }
    /* One provider's variable names no server for another. */
    if (!settings->base_url || (giver && giver != provider)) {
        if (http_load(e) < 0 || discover(&search, out, &name, e) < 0) {
            return e->code;
        }
        notify(notifier, NOTICE_INFO, "using %s from %s at %s", out->model, name, out->base_url);
        return 0;
    }
    aim(out, settings, provider ? provider : guess_provider(settings->base_url),
        settings->base_url);
    if (settings->model || server_is_own(out)) {
        out->model = xstrdup(settings->model ? settings->model : out->provider->default_model);
    } else if (http_load(e) < 0 || pick_model(&search, out, NULL, e) < 0) {
        return e->code;
    }
    notify(notifier, settings->model ? NOTICE_DETAIL : NOTICE_INFO, "using %s at %s", out->model,
           out->base_url);
    return 0;
}

int server_new_http(const struct settings *settings, struct http **out, struct err *e) {
    struct http_route route = proxy_route(settings);

    return http_new(&route, out, e);
}
