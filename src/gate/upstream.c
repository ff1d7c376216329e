#include "gate/upstream.h"

#include "base/base64.h"
#include "base/http1.h"
#include "base/url.h"
#include "core/mem.h"
#include "gate/rule.h"

#define USUAL_PORT 1080
#define CREDENTIALS_MAX (8 * KIB)
#define FORM "http://[USER:PASSWORD@]HOST:PORT"

static int make_authorization(struct span user, char **out, struct err *e) {
    SCOPED(buf) struct buf plain = BUF_INIT(CREDENTIALS_MAX);
    SCOPED(buf) struct buf field = BUF_INIT(2 * CREDENTIALS_MAX);

    url_decode(&plain, user);
    if (!memchr(user.ptr, ':', user.len)) {
        buf_add_char(&plain, ':');
    }
    if (plain.overflowed) {
        return err_set(e, -E2BIG, "the proxy's user and password are over %zu bytes long",
                       CREDENTIALS_MAX);
    }
    buf_add_text(&field, "Basic ");
    base64_add(&field, buf_span(&plain));
    *out = buf_take(&field);
    return 0;
}

int upstream_parse(const char *url, struct upstream *out, struct err *e) {
    struct upstream upstream = {.proxy.port = USUAL_PORT};
    struct span text = span_trim(span_of(url));
    struct url parts;

    /* With a bare "/" in the password, the start of that would pass for the port. */
    if (!url_parse(text, &parts) || strchr(text.ptr + parts.origin.len, '@') ||
        !target_set_host(&upstream.proxy, parts.host) ||
        (parts.port.len > 0 && !target_parse_port(parts.port, &upstream.proxy.port))) {
        return err_set(e, -EINVAL,
                       "the proxy's URL is malformed; write " FORM
                       ", with the user and password percent-encoded");
    }
    if (parts.scheme.len > 0 && !span_is_nocase(parts.scheme, "http")) {
        return err_set(e, -EPROTONOSUPPORT,
                       "the proxy's URL starts with %.*s://, but the sandbox's network can only go "
                       "through " FORM,
                       SPAN_ARG(span_head(parts.scheme, 16)));
    }
    if (parts.user.len > 0 && make_authorization(parts.user, &upstream.authorization, e) < 0) {
        return e->code;
    }
    *out = upstream;
    return 0;
}

void upstream_drop(struct upstream *upstream) {
    free(mem_take(&upstream->authorization));
}

static bool entry_matches(struct span entry, const struct target *target) {
    struct rule rule;
    struct err ignored;

    /* A rule's ports, denials and wildcards mean nothing here. */
    span_skip(&entry, ".");
    if (span_starts(entry, "*") || rule_parse(entry, &rule, &ignored) < 0 || rule.first_port) {
        return false;
    }
    rule.first_port = rule.last_port = target->port;
    if (rule.kind == RULE_NAME && !rule_matches(&rule, target)) {
        rule.kind = RULE_BELOW;
    }
    return rule_matches(&rule, target);
}

bool upstream_is_bypassed(const char *list, const struct target *target) {
    static const char separators[] = ", \t";

    if (span_is(span_trim(span_of(list)), "*")) {
        return true;
    }
    while (*(list += strspn(list, separators))) {
        struct span entry = {list, strcspn(list, separators)};
        if (entry_matches(entry, target)) {
            return true;
        }
        list += entry.len;
    }
    return false;
}

char *upstream_request(const struct upstream *upstream, const struct target *target) {
    const char *authority = TARGET_TEXT(target), *authorization = upstream->authorization;

    return xasprintf("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s%s%s\r\n", authority, authority,
                     authorization ? "Proxy-Authorization: " : "",
                     authorization ? authorization : "", authorization ? "\r\n" : "");
}

static int judge_status(const struct upstream *upstream, unsigned status, struct err *e) {
    if (status / 100 == 2) {
        return 0;
    }
    if (status == 407) {
        return err_set(e, -EACCES, "%s",
                       upstream->authorization
                           ? "it does not accept the user and password in its URL (407); they "
                             "are sent as Basic authentication"
                           : "it wants a user and a password (407); put them in its URL, as in "
                             "http://USER:PASSWORD@HOST:PORT");
    }
    if (status == 403) {
        return err_set(e, -EACCES,
                       "it forbids this target (403); ask whoever runs it, or name the host in "
                       "NO_PROXY to go round it");
    }
    return err_set(e, -EHOSTUNREACH, "it %s (%u)",
                   status >= 500 ? "could not connect" : "refuses to open a tunnel", status);
}

int upstream_parse_reply(const struct upstream *upstream, struct span *in, struct err *e) {
    struct span rest = *in;
    struct http1_head head;
    int r;

    while ((r = http1_parse_head(&rest, &head)) == 0 && head.status < 200 && head.status != 101) {
    }
    if (r == -EAGAIN && in->len < HTTP1_HEAD_MAX) {
        return r;
    }
    if (r < 0) {
        return err_set(e, -EPROTO, "%s",
                       r == -EPROTO ? "it does not answer in HTTP; check its URL"
                                    : "the head of its answer is too long");
    }
    *in = rest;
    return judge_status(upstream, head.status, e);
}
