#include "model/refusal.h"

#include "core/utf8.h"
#include "model/overflow.h"
#include "model/phrase.h"

#define QUOTE_MAX 500

/* Servers put these under any status, so the words come first. None is cured by waiting. */
static const struct {
    const char *const *phrases;
    const char *advice;
    bool is_general;
} lasting[] = {
    {PHRASES("insufficient_quota", "exceeded your current quota", "insufficient balance",
             "credit balance", "insufficient credits", "API usage limits", "models-per-day"),
     "Check the account's plan and billing", true},
    {PHRASES("API key not valid", "API key expired", "pass a valid API key"), "Check the API key",
     true},
    {PHRASES("does not support tools", "--jinja", "enable-auto-tool-choice", "support tool use"),
     "hutch needs a model and a server that can call tools", true},
    {PHRASES("jinja", "roles must alternate", "chat template", "system message must be at"),
     "The model's chat template refuses the conversation; try another model"},
    {PHRASES("image input", "failed to load image", "failed to process inputs: image"),
     "The model cannot see this image"},
    {PHRASES("unexpected endpoint"), "Check --base-url; it usually ends in /v1", true},
};

int64_t refusal_wait_ms(const char *body) {
    uint64_t seconds = phrase_number(body, PHRASES("retryDelay"));

    return seconds > 0 ? (int64_t)(seconds + 1) * 1000 : 0; /* for the fraction that was cut */
}

static const char *lasting_advice(const char *body) {
    /* Gemini words its limit for a minute as it does a spent quota. */
    if (strstr(body, "retryDelay") && !phrase_any(body, PHRASES("PerDay", "limit: 0"))) {
        return NULL;
    }
    for (size_t i = 0; i < COUNT(lasting); i++) {
        if (phrase_any(body, lasting[i].phrases)) {
            return lasting[i].advice;
        }
    }
    return NULL;
}

static bool blames_key(long status) {
    return status == 401 || status == 403;
}

static bool blames_address(long status) {
    return status == 404 || status == 405 || (status >= 300 && status < 400);
}

bool refusal_is_general(long status, const char *body) {
    for (size_t i = 0; i < COUNT(lasting); i++) {
        if (phrase_any(body, lasting[i].phrases)) {
            return lasting[i].is_general;
        }
    }
    return status == 402 || blames_key(status) || blames_address(status);
}

static const char *status_advice(long status, const struct server *server) {
    if (blames_key(status)) {
        return server->key ? "Check the API key" : server->provider->key_advice;
    }
    return blames_address(status) ? "Check --base-url, --provider and --model" : NULL;
}

/* The status that an error inside a stream would have had. */
static long implied_status(const json_t *error) {
    long code = (long)json_get_count(error, "code");

    if (code >= 400 && code < 600) {
        return code;
    }
    return span_is(json_get_span(error, "type"), "invalid_request_error") ? 400 : 500;
}

static const json_t *find_error(const json_t *body) {
    const json_t *outer = json_is_array(body) ? json_array_get(body, 0) : body;
    const json_t *inner = json_object_get(outer, "error");

    return inner ? inner : outer;
}

static void quote(struct buf *out, struct span words, const char *key) {
    words = span_trim(words);
    while (words.len > 0 && out->len < QUOTE_MAX) {
        if (key && span_skip(&words, key)) {
            buf_add_text(out, "[key]");
            continue;
        }
        char c = *span_shift(&words, 1).ptr;
        buf_add_char(out, (char)((unsigned char)c < ' ' ? ' ' : c));
    }
    buf_truncate(out, out->len - utf8_unfinished(buf_span(out)) - span_ends(buf_span(out), "."));
}

/* OpenRouter's own message says only that the server behind it failed. */
static struct span find_words(const json_t *error, struct span body) {
    struct span nested = json_get_span(json_object_get(error, "metadata"), "raw");
    struct span own =
        json_is_string(error) ? span_of(json_string_value(error)) : json_get_span(error, "message");

    return nested.len > 0 ? nested : own.len > 0 ? own : body;
}

/* A server that checks requests with Pydantic ends by quoting the conversation. */
static struct span before_quotation(struct span body) {
    for (const char *const *lead = PHRASES("\"input\":", "'input':"); *lead; lead++) {
        const char *at = memmem(body.ptr, body.len, *lead, strlen(*lead));
        body.len = at ? (size_t)(at - body.ptr) : body.len;
    }
    return body;
}

int refusal_explain(const struct server *server, const char *url, long status, struct span body,
                    struct err *e) {
    SCOPED(buf) struct buf words = BUF_INIT(QUOTE_MAX + 16);
    SCOPED(buf) struct buf whole = BUF_INIT(REFUSAL_MAX);
    SCOPED(json) json_t *parsed = NULL;

    json_parse(body, &parsed, e);
    const json_t *error = find_error(parsed);
    quote(&words, find_words(error, body), server->key);
    buf_add(&whole, before_quotation(span_head(body, whole.max)));

    long meant = status != 200 ? status : implied_status(error);
    bool overflows = meant == 413 || (meant != 429 && overflow_is_told(buf_text(&whole)));
    const char *advice = overflows ? "The conversation does not fit the model's context window"
                                   : lasting_advice(buf_text(&whole));
    bool passing = !advice && (meant == 408 || meant == 429 || (meant >= 500 && meant != 501));
    advice = advice ? advice : status_advice(meant, server);

    char what[32] = "reported an error";
    if (status != 200) {
        snprintf(what, sizeof what, "answered %ld", status);
    }
    int verdict = overflows ? MODEL_OVERFLOW : passing ? MODEL_TRY_AGAIN : REFUSAL_LASTING;
    return err_set(e, verdict, "%.*s %s%s%s%s%s", URL_ARG(url), what, words.len ? ": " : "",
                   buf_text(&words), advice ? ". " : "", advice ? advice : "");
}
