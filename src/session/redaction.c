#include "session/redaction.h"

#include "base/url.h"
#include "core/mem.h"
#include "gate/secret_mask.h"
#include "gate/secret_spelling.h"

/* Anything shorter is in every text. Local servers are given keys such as "ollama" and "EMPTY". */
#define SECRET_BYTES_MIN 4
#define KEY_BYTES_MIN 8

/* Local servers' manuals give these as keys, and they are words that a conversation may need. */
static bool is_placeholder(const char *key) {
    return strcmp(key, "lm-studio") == 0 || strcmp(key, "not-needed") == 0;
}

static void hide(struct matcher **hidden, struct span value, size_t bytes_min) {
    if (span_trim(value).len >= bytes_min) {
        *hidden = *hidden ? *hidden : matcher_new();
        spelling_add_all(*hidden, value);
    }
}

static void hide_password(struct matcher **hidden, const char *text) {
    struct url url;
    struct span name;

    if (text && url_parse(span_of(text), &url) && span_split(&url.user, ':', &name)) {
        SCOPED(buf) struct buf decoded = BUF_INIT(url.user.len);
        url_decode(&decoded, url.user);
        hide(hidden, url.user, SECRET_BYTES_MIN);
        hide(hidden, buf_span(&decoded), SECRET_BYTES_MIN);
    }
}

struct matcher *redaction_new(const struct settings *settings) {
    struct matcher *hidden = NULL;

    for (size_t i = 0; i < option_count; i++) {
        if (options[i].type == OPTION_KEY && settings->given[i].text &&
            !is_placeholder(settings->given[i].text)) {
            hide(&hidden, span_of(settings->given[i].text), KEY_BYTES_MIN);
        }
    }
    for (size_t i = 0; i < settings->secret_values.count; i++) {
        hide(&hidden, span_of(strchr(settings->secret_values.items[i], '=') + 1), SECRET_BYTES_MIN);
    }
    hide_password(&hidden, settings->proxies.http.url);
    hide_password(&hidden, settings->proxies.https.url);
    if (hidden) {
        matcher_finish(hidden);
    }
    return hidden;
}

static char *mask(const struct matcher *hidden, struct span text) {
    SCOPED(buf) struct buf masked = BUF_INIT(text.len);

    mask_add(&masked, hidden, text);
    return buf_take(&masked);
}

char *redaction_of_text(const struct matcher *hidden, const char *text) {
    return mask(hidden, span_of(text));
}

json_t *redaction_of_json(const struct matcher *hidden, json_t *value) {
    const char *key;
    json_t *member;

    if (hidden && json_is_string(value)) {
        size_t len = json_string_length(value);
        SCOPED(mem) char *text = mask(hidden, (struct span){json_string_value(value), len});
        json_t *masked = json_stringn(text, len); /* keeps a NUL, which json_text() would not */
        return masked ? masked : json_text((struct span){text, len});
    }
    if (!hidden || !(json_is_array(value) || json_is_object(value))) {
        return json_incref(value);
    }
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_array_append_new(copy, redaction_of_json(hidden, json_array_get(value, i)));
    }
    json_object_foreach(value, key, member) {
        SCOPED(mem) char *name = redaction_of_text(hidden, key);
        json_object_set_new(copy, name, redaction_of_json(hidden, member));
    }
    return copy;
}

static void redact_member(const struct matcher *hidden, json_t *object, const char *key) {
    json_t *member = json_object_get(object, key);

    if (member) {
        json_object_set_new(object, key, redaction_of_json(hidden, member));
    }
}

/* Roles, ids and images stay as they are, or no server would take the message back. Nor would one
 * take an echo that differs from what it signed, so that is dropped whole. */
void redaction_apply(const struct matcher *hidden, json_t *message) {
    json_t *calls = json_object_get(message, "calls"), *echo = json_object_get(message, "echo");
    SCOPED(json) json_t *masked_echo = redaction_of_json(hidden, echo);

    redact_member(hidden, message, "text");
    redact_member(hidden, message, "reasoning");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        redact_member(hidden, json_array_get(calls, i), "arguments");
        redact_member(hidden, json_array_get(calls, i), "flaw");
    }
    if (echo && !json_equal(echo, masked_echo)) {
        json_object_del(message, "echo");
    }
}
