#include "image/registry/challenge.h"

#include "core/buf.h"

void challenge_drop(struct challenge *challenge) {
    free(challenge->realm);
    free(challenge->service);
    free(challenge->scope);
    *challenge = (struct challenge){0};
}

static const char *read_value(const char *at, struct buf *value) {
    if (*at != '"') {
        size_t len = strcspn(at, ", \t");
        buf_add(value, (struct span){at, len});
        return at + len;
    }
    for (at++; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        buf_add_char(value, *at);
    }
    return at + (*at == '"');
}

static char **member_for(struct challenge *challenge, struct span name) {
    return span_is_nocase(name, "realm")     ? &challenge->realm
           : span_is_nocase(name, "service") ? &challenge->service
           : span_is_nocase(name, "scope")   ? &challenge->scope
                                             : NULL;
}

void challenge_parse(const char *header, struct challenge *out) {
    bool in_bearer = false;

    for (const char *at = header; *(at += strspn(at, ", \t"));) {
        SCOPED(buf) struct buf value = BUF_INIT(8 * KIB);
        struct span word = {at, strcspn(at, "=, \t")};

        at += word.len;
        at += strspn(at, " \t");
        if (*at != '=') {
            in_bearer = span_is_nocase(word, "bearer");
            out->offers_basic |= span_is_nocase(word, "basic");
            continue;
        }
        at = read_value(at + 1 + strspn(at + 1, " \t"), &value);
        char **member = in_bearer ? member_for(out, word) : NULL;
        if (member && !*member && value.len > 0 && !value.overflowed) {
            *member = buf_take(&value);
        }
    }
}
