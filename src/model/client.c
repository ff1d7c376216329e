#include "model/client.h"

#include <inttypes.h>

#include "core/mem.h"
#include "model/attempt.h"
#include "model/draft.h"
#include "model/overflow.h"

#define CONNECT_TIMEOUT_MS 15000
#define LIST_PATIENCE_MS 5000
#define CONCESSIONS_MAX 8 /* for one request */

/* A request below this fits any window that is in use. */
#define SMALL_REQUEST_TOKENS 1024

/* With more room than this the server's own limit on output comes first, and a cap above that
 * limit would be refused. */
#define ROOM_WORTH_TELLING 32768

struct client {
    struct model model;
    const struct settings *settings;
    const struct notifier *notifier;
    struct http *http;
    struct server server;
    char *url;
    struct dialect dialect;
    struct draft draft;
    bool has_answered;
    bool has_asked_early, has_asked_late; /* for the window: before the first reply, and after */
    bool is_unloaded; /* as the server said when it was last asked for the window */
    bool has_asked_sight;
    bool has_warned;
};

/* One request, through the attempts that it takes to find a form that the server accepts. */
struct errand {
    struct client *client;
    const struct model_request *request;
    struct model_reply *reply;
    uint64_t room; /* 0 for no limit */
    bool has_shrunk;
    bool is_denied; /* by the last refusal, if that was a lasting one */
};

static uint64_t lower(uint64_t a, uint64_t b) {
    return a == 0 || (b > 0 && b < a) ? b : a;
}

static void learn_window(struct client *client, uint64_t tokens) {
    uint64_t window = lower(client->settings->context_tokens, tokens);

    if (tokens > 0 && window != client->model.window_tokens) {
        client->model.window_tokens = window;
        notify(client->notifier, NOTICE_DETAIL, "the context window is %" PRIu64 " tokens", window);
    }
}

static void read_window(struct client *client, const struct cancel *cancel) {
    learn_window(client, menu_window(&client->server, client->http, cancel, &client->is_unloaded));
}

/* True if the window is news. */
static bool ask_window(struct client *client, const struct cancel *cancel) {
    bool *has_asked = client->has_answered ? &client->has_asked_late : &client->has_asked_early;

    if (client->model.window_tokens > 0 || *has_asked) {
        return false;
    }
    *has_asked = true;
    read_window(client, cancel);
    return client->model.window_tokens > 0;
}

static void client_find_window(struct model *model, const struct cancel *cancel) {
    struct client *client = (struct client *)model;

    if (!ask_window(client, cancel) && client->is_unloaded) {
        notify(client->notifier, NOTICE_INFO, "having the server load %s, to learn its window",
               model->name);
        menu_load(&client->server, client->http, client->settings->idle_timeout_ms, cancel);
        read_window(client, cancel);
    }
}

static uint64_t cap_of(const struct errand *errand, const struct dialect *dialect) {
    const struct client *client = errand->client;
    uint64_t wanted = client->settings->max_output_tokens;
    uint64_t cap = wanted ? wanted : client->server.provider->default_cap;

    if (cap > 0 || errand->room <= ROOM_WORTH_TELLING) {
        cap = lower(cap, errand->room);
    }
    return cap > 0 ? lower(cap, dialect->output_max) : 0;
}

static void on_silence(void *context, int64_t silent_ms) {
    const struct client *client = context;

    notify(client->notifier, NOTICE_INFO, "the model has sent nothing for %g s; waiting up to %g s",
           (double)silent_ms / 1000, (double)client->settings->idle_timeout_ms / 1000);
}

static int explain_transport(const struct client *client, const struct attempt *attempt,
                             struct err *e) {
    if (e->code == -ETIMEDOUT) {
        return err_set(e, e->code, "%.*s gave %s. If the model is only slow, raise --idle-timeout",
                       URL_ARG(client->url), e->msg);
    }
    /* A server that has worked is probably restarting. One that never has is probably not there. */
    if (e->code == -ECONNRESET || (e->code == -EHOSTUNREACH && client->has_answered)) {
        return err_set(e, MODEL_TRY_AGAIN, "lost the connection to %.*s: %s", URL_ARG(client->url),
                       e->msg);
    }
    return attempt->response.status == 0 && !cancel_is_cause(e->code)
               ? server_unreachable(&client->server, e)
               : e->code;
}

static int send_once(struct errand *errand, struct attempt *attempt, struct err *e) {
    struct client *client = errand->client;
    struct model_reply *reply = errand->reply;
    const struct usage *usage = &attempt->assembly.usage;

    if (!draft_write(&client->draft, client->server.provider, &client->dialect, errand->request,
                     cap_of(errand, &client->dialect))) {
        return err_set(e, MODEL_OVERFLOW, "the conversation is larger than %zu MiB",
                       DRAFT_MAX / MIB);
    }
    attempt->post = (struct http_request){client->url,
                                          &client->server.headers,
                                          buf_span(&client->draft.body),
                                          CONNECT_TIMEOUT_MS,
                                          client->settings->idle_timeout_ms,
                                          on_silence,
                                          client};
    int r = attempt_run(attempt, e);
    client->has_answered |= attempt->response.status != 0;
    reply->retry_after_ms = attempt->response.retry_after_ms;
    reply->is_throttled = attempt->response.status == 429 || attempt->response.status == 529;
    reply->prompt_tokens = usage->request_tokens;
    usage_add(&reply->usage, usage);
    reply->usage.requests += attempt->response.status != 0;
    return r < 0 ? explain_transport(client, attempt, e) : 0;
}

/* Takes `dialect`. */
static void adopt(struct client *client, struct dialect dialect) {
    dialect_drop(&client->dialect);
    client->dialect = dialect;
    draft_drop(&client->draft);
}

/* Makes the first concession that the refusal may call for and that changes the request. */
static const struct remedy *concede(struct errand *errand, const char *refusal) {
    struct client *client = errand->client;

    for (size_t next = 0;;) {
        SCOPED(dialect) struct dialect dialect = dialect_copy(&client->dialect);
        SCOPED(draft) struct draft draft = DRAFT_INIT;
        const struct remedy *remedy = dialect_concede(&dialect, errand->request, refusal, &next);
        if (!remedy) {
            return NULL;
        }
        draft_write(&draft, client->server.provider, &dialect, errand->request,
                    cap_of(errand, &dialect));
        if (!span_equal(buf_span(&draft.body), buf_span(&client->draft.body))) {
            adopt(client, dialect_copy(&dialect));
            return remedy;
        }
    }
}

/* Nothing need be compacted while it is only the cap on the reply that does not fit. */
static bool shrink_cap(struct errand *errand, const char *refusal) {
    const struct client *client = errand->client;
    uint64_t sent = cap_of(errand, &client->dialect), room;

    if (errand->has_shrunk || !overflow_blames_cap(refusal, &room)) {
        return false;
    }
    errand->has_shrunk = true;

    /* The server's figure for the prompt may be only where it stopped counting. */
    errand->room = 0;
    if (sent == 0 || cap_of(errand, &client->dialect) > 0) {
        errand->room = room > 0 ? room * 3 / 4 : sent / 2;
    }
    return cap_of(errand, &client->dialect) != sent;
}

static void notice_trimming(struct client *client, const struct errand *errand) {
    uint64_t counted = errand->reply->prompt_tokens, window = client->model.window_tokens;

    if (client->has_warned ||
        !overflow_was_hidden(errand->request, client->draft.body.len, counted, &window)) {
        return;
    }
    client->has_warned = true;
    notify(client->notifier, NOTICE_INFO,
           "the server read only %" PRIu64 " of about %" PRIu64
           " tokens: it truncated the prompt to its context window. Give the window with "
           "--context, or raise it on the server (Ollama: OLLAMA_CONTEXT_LENGTH or num_ctx)",
           counted, overflow_estimate(errand->request));
    learn_window(client, window);
}

/* A server says only that the reply was too long. If the window was the limit, compaction helps. */
static bool has_filled_window(struct errand *errand, const struct usage *usage) {
    uint64_t room = errand->request->room_tokens;

    ask_window(errand->client, errand->request->cancel);
    uint64_t window = errand->client->model.window_tokens;
    return (room > 0 && usage->response_tokens >= room) ||
           (window > 0 && usage->request_tokens + usage->response_tokens >= window - window / 8);
}

static int take_reply(struct errand *errand, struct assembly *assembly, struct err *e) {
    struct client *client = errand->client;
    struct message *message = &errand->reply->message;

    if (assembly->ending == ENDING_CAP && has_filled_window(errand, &assembly->usage)) {
        assembly->ending = ENDING_WINDOW;
    }
    if (assembly_finish(assembly, message, e) < 0) {
        return e->code;
    }
    if (message->call_count > 0) {
        ask_window(client, errand->request->cancel);
    }
    notice_trimming(client, errand);
    json_object_set_new(message->echo, "server", json_text_of(client->dialect.server));
    return 0;
}

static int run_errand(struct errand *errand, const struct remedy *remedies[CONCESSIONS_MAX],
                      struct err *e) {
    struct client *client = errand->client;

    for (size_t made = 0;;) {
        SCOPED(attempt)
        struct attempt attempt = {&client->server, client->http,
                                  .assembly = ASSEMBLY_INIT(errand->request),
                                  .refusal = BUF_INIT(REFUSAL_MAX)};
        int r = send_once(errand, &attempt, e);
        const char *refusal = buf_text(&attempt.refusal);
        bool is_unheard = attempt.assembly.bytes == 0;
        if (r == 0) {
            return take_reply(errand, &attempt.assembly, e);
        }
        if (r == MODEL_OVERFLOW) {
            learn_window(client, overflow_limit(refusal));
            if (is_unheard && shrink_cap(errand, refusal)) {
                continue;
            }
            ask_window(client, errand->request->cancel);
        }
        if (r != REFUSAL_LASTING || !is_unheard || made == CONCESSIONS_MAX ||
            !(remedies[made++] = concede(errand, refusal))) {
            errand->is_denied = refusal_is_general(attempt.response.status, refusal);
            return r;
        }
    }
}

static void ask_sight(struct client *client, const struct model_request *request) {
    for (size_t i = 0; i < request->message_count && !client->has_asked_sight; i++) {
        client->has_asked_sight = request->messages[i].images;
        if (client->has_asked_sight &&
            menu_is_blind(&client->server, client->http, request->cancel)) {
            client->dialect.conceded |= CONCEDE_IMAGES;
            notify(client->notifier, NOTICE_INFO, DIALECT_BLIND);
        }
    }
}

static int client_complete(struct model *model, const struct model_request *request,
                           struct model_reply *reply, struct err *e) {
    struct client *client = (struct client *)model;
    struct errand errand = {client, request, reply, request->room_tokens};
    const struct remedy *remedies[CONCESSIONS_MAX] = {0};
    uint64_t size = model->window_tokens == 0 ? overflow_estimate(request) : 0;

    /* Some servers would cut it down without a word. */
    if (size > SMALL_REQUEST_TOKENS && ask_window(client, request->cancel) &&
        size > model->window_tokens) {
        return err_set(e, MODEL_OVERFLOW,
                       "the conversation does not fit the model's window of %" PRIu64 " tokens",
                       model->window_tokens);
    }
    ask_sight(client, request);
    SCOPED(dialect) struct dialect before = dialect_copy(&client->dialect);
    int r = run_errand(&errand, remedies, e);

    /* What did not help is taken back: the refusal may only have happened to hold the word. */
    if (r == REFUSAL_LASTING) {
        adopt(client, dialect_copy(&before));
    }
    for (size_t i = 0; r != REFUSAL_LASTING && i < CONCESSIONS_MAX && remedies[i]; i++) {
        notify(client->notifier, remedies[i]->kind, "%s", remedies[i]->news);
    }
    return r == REFUSAL_LASTING && errand.is_denied ? e->code = MODEL_DENIED : r;
}

static void client_free(struct model *model) {
    struct client *client = (struct client *)model;

    http_free(client->http);
    server_drop(&client->server);
    dialect_drop(&client->dialect);
    draft_drop(&client->draft);
    free(client->url);
    free(client);
}

/* With nothing learnt yet. */
static void take_up_model(struct client *client) {
    const struct settings *settings = client->settings;
    const struct server *server = &client->server;

    dialect_drop(&client->dialect);
    draft_drop(&client->draft);
    *client = (struct client){
        .model = {.name = server->model,
                  .complete = client_complete,
                  .free = client_free,
                  .window_tokens = settings->context_tokens,
                  .find_window = client_find_window,
                  .brake = client->model.brake},
        .settings = settings,
        .notifier = client->notifier,
        .http = client->http,
        .server = *server,
        .url = client->url,
        .dialect = {server->model, server->base_url, settings->reasoning, settings->temperature},
        .draft = DRAFT_INIT,
    };
}

int client_open(const struct settings *settings, const struct notifier *notifier,
                const struct cancel *cancel, struct model **out, struct err *e) {
    struct client *client = xcalloc(1, sizeof *client);
    struct server *server = &client->server;

    *client = (struct client){.settings = settings, .notifier = notifier, .draft = DRAFT_INIT};
    if (server_new_http(settings, &client->http, e) < 0 ||
        server_choose(settings, client->http, notifier, cancel, server, e) < 0) {
        client_free(&client->model);
        return e->code;
    }
    client->url = server_url(server, server->provider->path);
    take_up_model(client);
    *out = &client->model;
    return 0;
}

const struct server *client_server(const struct model *model) {
    return &((const struct client *)model)->server;
}

int client_list(struct model *model, struct menu *menu, const struct cancel *cancel,
                struct err *e) {
    struct client *client = (struct client *)model;

    return menu_fetch(menu, &client->server, client->http, LIST_PATIENCE_MS, cancel, e);
}

int client_switch(struct model *model, const char *name, const struct cancel *cancel,
                  struct err *e) {
    struct client *client = (struct client *)model;
    SCOPED(menu) struct menu menu = {0};

    int r = client_list(model, &menu, cancel, e);
    if (cancel_is_cause(r)) {
        return r;
    }
    if (menu.count > 0 && !menu_find(&menu, name)) {
        notify(client->notifier, NOTICE_INFO, "the server does not list %s, and may refuse it",
               name);
    }
    free(client->server.model);
    client->server.model = xstrdup(name);
    take_up_model(client);
    return 0;
}
