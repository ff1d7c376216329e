/*
 * addresses.c - the ways to name a place: URLs, rules, proxies, images and a registry's realm.
 */
#include "fuzz.h"

#include "base/url.h"
#include "core/mem.h"
#include "gate/rule.h"
#include "gate/upstream.h"
#include "image/reference.h"
#include "image/registry/challenge.h"

static size_t count_of(const char *text, const char *characters) {
    size_t count = 0;

    for (; *text; text++) {
        count += strchr(characters, *text) != NULL;
    }
    return count;
}

/* A URL's origin is a URL of the same host. */
static void check_url(struct span text) {
    struct url url, origin;

    if (!url_parse(text, &url)) {
        return;
    }
    CHECK(url_parse(url.origin, &origin) && origin.path.len == 0 && origin.query.len == 0);
    CHECK_SAME(url.host, origin.host);
    CHECK_SAME(url.port, origin.port);
    CHECK(url_is_web(&url) == url_is_web(&origin));
    CHECK(url_is_loopback(&url) == url_is_loopback(&origin));
}

/* A rule matches the place that it names, and a denial all that the same words would allow. */
static void check_rule(const char *text, const struct target *other) {
    SCOPED(mem) char *negated = xasprintf("!%.*s", SPAN_ARG(span_trim(span_of(text))));
    struct rule rule, denial;
    struct err e;

    if (rule_parse(span_of(text), &rule, &e) < 0) {
        return;
    }
    struct target named = rule.base;
    named.port = rule.first_port ? rule.first_port : 443;
    CHECK(rule_matches(&rule, &named) || rule.kind == RULE_BELOW ||
          (rule.kind == RULE_RANGE && rule.bits < 96));
    if (!rule.denies) {
        CHECK(rule_parse(span_of(negated), &denial, &e) == 0 && denial.denies);
        CHECK(rule_matches(&denial, other) || !rule_matches(&rule, other));
    }
}

/* Nothing in a proxy's URL adds a line to the request, and a reply is taken only whole. */
static void check_proxy(const char *url, const struct target *target, struct span reply) {
    SCOPED(upstream) struct upstream upstream = {0};
    struct span rest = reply;
    struct err e;

    if (upstream_parse(url, &upstream, &e) < 0) {
        return;
    }
    SCOPED(mem) char *request = upstream_request(&upstream, target);
    CHECK(count_of(request, "\r\n") == (upstream.authorization ? 8 : 6));
    int r = upstream_parse_reply(&upstream, &rest, &e);
    CHECK(r != -EAGAIN || rest.len == reply.len);
    CHECK(r != 0 || span_ends(span_head(reply, reply.len - rest.len), "\n"));
}

/* The short form of an image's name means the same image, and no part needs escaping in a URL. */
static void check_image(const char *text) {
    SCOPED(reference) struct reference first = {0};
    SCOPED(reference) struct reference second = {0};
    struct err e;

    if (reference_parse(text, &first, &e) < 0) {
        return;
    }
    SCOPED(mem) char *name = reference_format(&first);
    CHECK(count_of(name, " \t\r\n?#%\\") == 0 && !strstr(first.repository, ".."));
    CHECK(reference_parse(name, &second, &e) == 0);
    CHECK_SAME(span_of(first.registry), span_of(second.registry));
    CHECK_SAME(span_of(first.repository), span_of(second.repository));
    CHECK(first.digest ? second.digest && strcmp(first.digest, second.digest) == 0
                       : second.tag && strcmp(first.tag, second.tag) == 0);
}

static void check_challenge(const char *header) {
    SCOPED(challenge) struct challenge challenge = {0};

    challenge_parse(header, &challenge);
    CHECK(!challenge.realm || (*challenge.realm && strcasestr(header, "bearer")));
    CHECK(!challenge.offers_basic || strcasestr(header, "basic"));
}

/* The input is a line that each of them reads, a line with a target, and a proxy's reply. */
void fuzz_addresses(struct span input) {
    SCOPED(mem) char *text = take_line(&input);
    SCOPED(mem) char *place = take_line(&input);
    struct target target;

    check_url(span_of(text));
    check_image(text);
    check_challenge(text);
    if (target_parse(span_of(place), 443, &target)) {
        SCOPED(mem) char *with_host = xasprintf("%s,%s", text, target.host);

        check_rule(text, &target);
        check_proxy(text, &target, input);
        CHECK(upstream_is_bypassed(with_host, &target));
    }
}
