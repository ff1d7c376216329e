#include "model/refusal.h"

#include "core/utf8.h"
#include "model/model.h"
#include "model/overflow.h"

#define QUOTE_MAX 500

/* Servers put these under any status, so the words come first. None is cured by waiting. */
static const struct {
    const char *fragments[9];
    const char *advice;
} lasting[] = {
    {{"insufficient_quota", "exceeded your current quota", "insufficient balance",
      "credit balance"},
     "Check the account's plan and billing"},
    {{"does not support tools", "--jinja", "enable-auto-tool-choice"},
     "hutch needs a model and a server that can call tools"},
    {{"jinja", "roles must alternate", "chat template"},
     "The model's chat template refuses the conversation; try another model"},
    {{"unexpected endpoint"}, "Check --base-url; it usually ends in /v1"},
};

static const char *lasting_advice(const char *body) {
    for (size_t i = 0; i < COUNT(lasting); i++) {
        for (size_t j = 0; j < COUNT(lasting[i].fragments) && lasting[i].fragments[j]; j++) {
            if (strcasestr(body, lasting[i].fragments[j])) {
                return lasting[i].advice;
            }
        }
    }
    return NULL;
}

static const char *status_advice(long status, const struct server *server) {
    if (status == 401 || status == 403) {
        return server->key ? "Check the API key" : "Set HUTCH_API_KEY to the server's key";
    }
    if (status == 404 || status == 405 || (status >= 300 && status < 400)) {
        return "Check --base-url and --model";
    }
    return NULL;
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

int refusal_explain(const struct server *server, const char *url, long status, struct span body,
                    struct err *e) {
    SCOPED(buf) struct buf words = BUF_INIT(QUOTE_MAX + 16);
    SCOPED(buf) struct buf whole = BUF_INIT(64 * KIB);
    SCOPED(json) json_t *parsed = NULL;

    json_parse(body, &parsed, e);
    const json_t *error = find_error(parsed);
    const char *message =
        json_is_string(error) ? json_string_value(error) : json_get_text(error, "message");
    quote(&words, *message ? span_of(message) : body, server->key);
    buf_add(&whole, span_head(body, whole.max));

    long code = (long)json_get_count(error, "code");
    long meant = status != 200 ? status : code >= 400 && code < 600 ? code : 500;
    bool overflows = overflow_is_told(buf_text(&whole));
    const char *advice = overflows ? "The conversation does not fit the model's context window"
                                   : lasting_advice(buf_text(&whole));
    bool passing = !advice && (meant == 408 || meant == 429 || (meant >= 500 && meant != 501));
    advice = advice ? advice : status_advice(meant, server);

    char what[32] = "reported an error";
    if (status != 200) {
        snprintf(what, sizeof what, "answered %ld", status);
    }
    int verdict = overflows ? MODEL_OVERFLOW : passing ? MODEL_TRY_AGAIN : -EREMOTEIO;
    return err_set(e, verdict, "%s %s%s%s%s%s", url, what, words.len ? ": " : "", buf_text(&words),
                   advice ? ". " : "", advice ? advice : "");
}
