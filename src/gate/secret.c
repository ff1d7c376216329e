#include "gate/secret.h"

#include "base/base64.h"
#include "base/http1.h"
#include "core/mem.h"
#include "gate/rule.h"
#include "gate/secret_spelling.h"

/* A shorter text would turn up by chance in downloads, which masking would then damage. */
#define CREDENTIAL_MIN 8

static_assert(GATE_SECRETS_MAX <= 64, "a selection has a bit for each");

struct shared_matcher {
    uint64_t selection;
    const char *proxy_authorization;
    struct matcher *matcher;
};

struct secrets {
    uint64_t selection; /* a bit for each of the spec's that is here */
    size_t count;
    struct secret {
        struct span placeholder, value;
    } items[GATE_SECRETS_MAX];
};

static bool is_bound(const struct secret_spec *secret, const struct target *target) {
    struct rule rule;
    struct err ignored;

    return rule_parse(span_of(secret->hosts), &rule, &ignored) == 0 && !rule.denies &&
           rule_matches(&rule, target);
}

struct secrets *secrets_new(const struct gate_spec *spec, const struct target *target) {
    struct secrets *secrets = NULL;

    for (size_t i = 0; i < spec->secret_count; i++) {
        const struct secret_spec *given = &spec->secrets[i];
        struct secret secret = {span_of(given->placeholder), span_of(given->value)};

        if (is_bound(given, target) && secret.placeholder.len > 0 &&
            http1_is_field_value(secret.value)) {
            secrets = secrets ? secrets : xcalloc(1, sizeof *secrets);
            secrets->items[secrets->count++] = secret;
            secrets->selection |= (uint64_t)1 << i;
        }
    }
    return secrets;
}

void secrets_free(struct secrets *secrets) {
    free(secrets);
}

/* The one with the longest placeholder that `text` starts with. */
static const struct secret *find_secret(const struct secrets *secrets, struct span text) {
    const struct secret *best = NULL;

    for (size_t i = 0; i < secrets->count; i++) {
        struct span placeholder = secrets->items[i].placeholder;

        if (text.ptr[0] == placeholder.ptr[0] &&
            span_equal(span_head(text, placeholder.len), placeholder) &&
            (!best || placeholder.len > best->placeholder.len)) {
            best = &secrets->items[i];
        }
    }
    return best;
}

/* Returns whether there was a placeholder. */
static bool swap(const struct secrets *secrets, struct span text, struct buf *out) {
    bool swapped = false;

    for (size_t at = 0; at < text.len;) {
        const struct secret *secret = find_secret(secrets, span_after(text, at));

        if (secret) {
            buf_add(out, span_shift(&text, at));
            buf_add(out, secret->value);
            span_shift(&text, secret->placeholder.len);
            swapped = true;
        }
        at = secret ? 0 : at + 1;
    }
    buf_add(out, text);
    return swapped;
}

/* The encoded part of "Basic dXNlcjpwYXNz", or nothing. */
static struct span basic_token(struct span value) {
    return span_is_nocase(span_shift(&value, strlen("Basic ")), "Basic ") ? span_trim(value)
                                                                          : span_of("");
}

void secrets_swap(const struct secrets *secrets, struct span name, struct span value,
                  struct buf *out) {
    SCOPED(buf) struct buf given = BUF_INIT(value.len), real = BUF_INIT(out->max);

    if (span_is_nocase(name, "Authorization") && base64_decode(&given, basic_token(value)) &&
        swap(secrets, buf_span(&given), &real)) {
        buf_add_text(out, "Basic ");
        base64_add(out, buf_span(&real));
        out->overflowed |= real.overflowed;
    } else {
        swap(secrets, value, out);
    }
}

/* The password alone is left out: it may be any common word, and this is every plain download. */
static void add_proxy_credential(struct matcher *matcher, struct span authorization) {
    struct span token = basic_token(authorization);
    SCOPED(buf) struct buf decoded = BUF_INIT(token.len);

    matcher_add(matcher, token.len >= CREDENTIAL_MIN ? token : authorization);
    if (base64_decode(&decoded, token) && decoded.len >= CREDENTIAL_MIN) {
        spelling_add_all(matcher, buf_span(&decoded));
    }
}

static struct matcher *make_matcher(const struct secrets *secrets,
                                    const char *proxy_authorization) {
    struct matcher *matcher = matcher_new();

    for (size_t i = 0; secrets && i < secrets->count; i++) {
        spelling_add_all(matcher, secrets->items[i].value);
    }
    if (proxy_authorization) {
        add_proxy_credential(matcher, span_of(proxy_authorization));
    }
    matcher_finish(matcher);
    return matcher;
}

const struct matcher *matchers_get(struct matchers *matchers, const struct secrets *secrets,
                                   const char *proxy_authorization) {
    struct shared_matcher wanted = {secrets ? secrets->selection : 0, proxy_authorization, NULL};

    if (!secrets && !proxy_authorization) {
        return NULL;
    }
    for (size_t i = 0; i < matchers->count; i++) {
        const struct shared_matcher *known = &matchers->items[i];
        if (known->selection == wanted.selection &&
            known->proxy_authorization == proxy_authorization) {
            return known->matcher;
        }
    }
    wanted.matcher = make_matcher(secrets, proxy_authorization);
    matchers->items = xgrow(matchers->items, matchers->count, sizeof wanted);
    matchers->items[matchers->count++] = wanted;
    return wanted.matcher;
}

void matchers_drop(struct matchers *matchers) {
    for (size_t i = 0; i < matchers->count; i++) {
        matcher_free(matchers->items[i].matcher);
    }
    free(matchers->items);
}
