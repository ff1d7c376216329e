#include "model/menu.h"

#include "core/mem.h"
#include "model/refusal.h"

#define LISTING_MAX (16 * MIB)
#define OFFERS_MAX 10000
#define OLLAMA_OWNER "library"
#define WINDOW_PATIENCE_MS 2000

void menu_drop(struct menu *menu) {
    for (size_t i = 0; i < menu->count; i++) {
        free(menu->offers[i].name);
    }
    free(menu->offers);
    free(menu->owner);
    *menu = (struct menu){0};
}

/* `question` is POSTed if it is not empty. */
static int fetch(const struct server *server, struct http *http, const char *url,
                 struct span question, int64_t patience_ms, const struct cancel *cancel,
                 json_t **out, struct err *e) {
    SCOPED(buf) struct buf body = BUF_INIT(LISTING_MAX);
    struct http_request request = {url, &server->headers, question, patience_ms, patience_ms};
    struct http_response response = {0};
    struct span piece;

    int r = http_send(http, &request, &response, cancel, e);
    while (r >= 0 && (r = http_read(http, &piece, cancel, e)) > 0 && buf_add(&body, piece)) {
    }
    http_finish(http);
    if (r < 0) {
        return cancel_is_cause(r) ? r : server_unreachable(server, e);
    }
    if (response.status != 200 || json_parse(buf_span(&body), out, e) < 0 ||
        json_object_get(*out, "error")) {
        return refusal_explain(server, url, response.status, buf_span(&body), e);
    }
    return 0;
}

/* max_context_length and n_ctx_train are left out: they are what a model could be loaded with. */
static uint64_t window_of(const json_t *model) {
    static const char *const keys[] = {
        "max_model_len",         /* vLLM */
        "loaded_context_length", /* LM Studio */
        "context_length",        /* OpenRouter, Ollama */
        "context_window",        /* Groq */
        "max_input_tokens",      /* Anthropic */
    };
    uint64_t window = json_get_count(json_object_get(model, "meta"), "n_ctx"); /* llama.cpp */

    for (size_t i = 0; i < COUNT(keys) && window == 0; i++) {
        window = json_get_count(model, keys[i]);
    }
    return window;
}

int menu_fetch(struct menu *menu, const struct server *server, struct http *http,
               int64_t patience_ms, const struct cancel *cancel, struct err *e) {
    SCOPED(mem)
    char *url =
        server_url(server, server_is_own(server) ? server->provider->own_listing : "/models");
    SCOPED(json) json_t *listing = NULL;

    int r = fetch(server, http, url, span_of(""), patience_ms, cancel, &listing, e);
    if (r < 0) {
        return r;
    }
    const json_t *models = json_is_array(listing) ? listing : json_object_get(listing, "data");
    menu->owner = xstrdup(json_get_text(json_array_get(models, 0), "owned_by"));
    for (size_t i = 0; i < MIN(json_array_size(models), OFFERS_MAX); i++) {
        const json_t *model = json_array_get(models, i);
        if (*json_get_text(model, "id")) {
            menu->offers = xgrow(menu->offers, menu->count, sizeof *menu->offers);
            menu->offers[menu->count++] =
                (struct offer){xstrdup(json_get_text(model, "id")), window_of(model)};
        }
    }
    return 0;
}

/* For NAME, Gemini lists models/NAME, Ollama NAME:latest and Anthropic NAME-20251001. */
static bool is_short_for(const char *name, const char *listed) {
    struct span rest = span_of(listed);
    uint64_t date;

    span_skip(&rest, "models/");
    return span_skip(&rest, name) && (rest.len == 0 || span_is(rest, ":latest") ||
                                      (span_skip(&rest, "-") && rest.len == strlen("20251001") &&
                                       span_number(rest, 10, &date)));
}

const struct offer *menu_find(const struct menu *menu, const char *name) {
    const struct offer *near = NULL;

    for (const struct offer *each = menu->offers; each && each < menu->offers + menu->count;
         each++) {
        if (name ? strcmp(each->name, name) == 0 : !strcasestr(each->name, "embed")) {
            return each;
        }
        near = !near && name && is_short_for(name, each->name) ? each : near;
    }
    return near;
}

static void set_window(struct menu *menu, const char *name, uint64_t window) {
    const struct offer *offer = window > 0 ? menu_find(menu, name) : NULL;

    if (offer) {
        menu->offers[offer - menu->offers].window_tokens = window;
    }
}

/* Each of these says whether the answer was of its kind. */

static bool read_llama_cpp(struct menu *menu, const json_t *answer) {
    const json_t *settings = json_object_get(answer, "default_generation_settings");

    set_window(menu, NULL, json_get_count(settings, "n_ctx"));
    return settings;
}

static bool read_list(struct menu *menu, const json_t *models, const char *key) {
    for (size_t i = 0; i < MIN(json_array_size(models), OFFERS_MAX); i++) {
        const json_t *model = json_array_get(models, i);
        const json_t *loaded = json_array_get(json_object_get(model, "loaded_instances"), 0);
        set_window(menu, json_get_text(model, key), window_of(model));
        set_window(menu, json_get_text(loaded, "id"), window_of(json_object_get(loaded, "config")));
    }
    return json_is_array(models);
}

static bool read_lm_studio(struct menu *menu, const json_t *answer) {
    return read_list(menu, json_object_get(answer, "models"), "key");
}

static bool read_old_lm_studio(struct menu *menu, const json_t *answer) {
    const json_t *models = json_object_get(answer, "data");

    return json_object_get(json_array_get(models, 0), "state") && read_list(menu, models, "id");
}

static bool read_ollama(struct menu *menu, const json_t *answer) {
    return read_list(menu, json_object_get(answer, "models"), "name");
}

static const struct {
    const char *owner, *path;
    bool (*read)(struct menu *menu, const json_t *answer);
} sources[] = {
    {"llamacpp", "/props", read_llama_cpp},
    {OLLAMA_OWNER, "/api/ps", read_ollama},
    {"organization_owner", "/api/v1/models", read_lm_studio},
    {"organization_owner", "/api/v0/models", read_old_lm_studio},
};

/* The URL of a path beside /v1; the caller frees it. */
static char *native_url(const struct server *server, const char *path) {
    struct span base = span_of(server->base_url);

    base.len -= span_ends(base, "/v1") ? strlen("/v1") : 0;
    return xasprintf("%.*s%s%s", SPAN_ARG(base), path, server->query);
}

bool menu_add_windows(struct menu *menu, const struct server *server, struct http *http,
                      const struct cancel *cancel) {
    /* A service on the web is not sent other servers' paths on the off chance. */
    bool may_guess = !server_is_hosted(server);

    if (menu->count == 0 || menu->offers->window_tokens > 0 ||
        !span_ends(span_of(server->base_url), "/v1")) {
        return false;
    }
    for (size_t i = 0; i < COUNT(sources); i++) {
        may_guess &= strcmp(menu->owner, sources[i].owner) != 0;
    }
    for (size_t i = 0; i < COUNT(sources); i++) {
        SCOPED(mem) char *url = native_url(server, sources[i].path);
        SCOPED(json) json_t *answer = NULL;
        struct err why;
        if (!may_guess && strcmp(menu->owner, sources[i].owner) != 0) {
            continue;
        }
        int r = fetch(server, http, url, span_of(""), WINDOW_PATIENCE_MS, cancel, &answer, &why);
        if (r == 0 ? sources[i].read(menu, answer) : r == -ETIMEDOUT || cancel_is_cause(r)) {
            return r == 0;
        }
    }
    return false;
}

uint64_t menu_window(const struct server *server, struct http *http, const struct cancel *cancel,
                     bool *is_unloaded) {
    struct cancel soon = cancel_within(cancel, WINDOW_PATIENCE_MS);
    SCOPED(menu) struct menu menu = {0};

    *is_unloaded = false;
    if (menu_fetch(&menu, server, http, WINDOW_PATIENCE_MS, &soon, &(struct err){0}) < 0) {
        return 0;
    }
    bool tells = menu_add_windows(&menu, server, http, &soon);

    /* llama.cpp serves its one model under any name. */
    const struct offer *offer = menu.count == 1 ? menu.offers : menu_find(&menu, server->model);
    *is_unloaded = tells && offer && offer->window_tokens == 0;
    return offer ? offer->window_tokens : 0;
}

void menu_load(const struct server *server, struct http *http, int64_t patience_ms,
               const struct cancel *cancel) {
    SCOPED(mem) char *url = server_url(server, server->provider->path);
    SCOPED(buf) struct buf question = BUF_INIT(64 * KIB);
    SCOPED(json) json_t *answer = NULL;
    SCOPED(json)
    json_t *greeting =
        json_pack("{s:o, s:b, s:i, s:[{s:s, s:s}]}", "model", json_text_of(server->model), "stream",
                  true, "max_tokens", 1, "messages", "role", "user", "content", "Hello.");

    if (json_write(&question, greeting)) {
        fetch(server, http, url, buf_span(&question), patience_ms, cancel, &answer,
              &(struct err){0});
    }
}

bool menu_is_blind(const struct server *server, struct http *http, const struct cancel *cancel) {
    SCOPED(menu) struct menu menu = {0};
    SCOPED(mem) char *url = native_url(server, "/api/show");
    SCOPED(json) json_t *named = json_pack("{s:o}", "model", json_text_of(server->model));
    SCOPED(json) json_t *answer = NULL;
    SCOPED(buf) struct buf question = BUF_INIT(64 * KIB);
    struct err why;

    if (server_is_hosted(server) ||
        menu_fetch(&menu, server, http, WINDOW_PATIENCE_MS, cancel, &why) < 0 ||
        strcmp(menu.owner, OLLAMA_OWNER) != 0 || !json_write(&question, named) ||
        fetch(server, http, url, buf_span(&question), WINDOW_PATIENCE_MS, cancel, &answer, &why) <
            0) {
        return false;
    }
    const json_t *abilities = json_object_get(answer, "capabilities");
    bool is_blind = json_array_size(abilities) > 0;
    for (size_t i = 0; i < json_array_size(abilities); i++) {
        const char *ability = json_string_value(json_array_get(abilities, i));
        is_blind &= !ability || strcmp(ability, "vision") != 0;
    }
    return is_blind;
}
