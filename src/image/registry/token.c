#include "image/registry/token.h"

#include "base/base64.h"
#include "base/json.h"
#include "base/text.h"
#include "core/mem.h"
#include "image/registry/challenge.h"

#define TEXT_MAX MIB

static char *basic_header(const struct login *login) {
    SCOPED(mem) char *pair = xasprintf("%s:%s", login->user, login->secret);
    SCOPED(buf) struct buf header = BUF_INIT(TEXT_MAX);

    buf_add_text(&header, "Authorization: Basic ");
    base64_add(&header, span_of(pair));
    return buf_take(&header);
}

static void add_field(struct buf *form, const char *name, const char *value) {
    if (value) {
        buf_printf(form, "%s%s=", form->len > 0 ? "&" : "", name);
        text_add_url_encoded(form, value);
    }
}

/* A mirror may know the repository by another name. But the login is not traded for more. */
static bool is_for_pull(const char *scope) {
    return scope && !strchr(scope, ' ') && span_ends(span_of(scope), ":pull");
}

static int ask(struct registry *registry, const struct challenge *challenge,
               struct http_response *out, struct err *e) {
    SCOPED(mem) char *scope = xasprintf("repository:%s:pull", registry->reference->repository);
    SCOPED(buf) struct buf form = BUF_INIT(TEXT_MAX);
    SCOPED(strv) struct strv headers = {0};
    const struct login *login = registry->login;
    const char *realm = challenge->realm;

    add_field(&form, "service", challenge->service);
    add_field(&form, "scope", is_for_pull(challenge->scope) ? challenge->scope : scope);
    if (login->secret && !login->user) {
        add_field(&form, "grant_type", "refresh_token");
        add_field(&form, "client_id", "hutch");
        add_field(&form, "refresh_token", login->secret);
        return registry_send(
            registry, (struct http_request){realm, &headers, .form = buf_span(&form)}, out, e);
    }
    if (login->user) {
        add_field(&form, "account", login->user);
        strv_push(&headers, basic_header(login));
    }
    SCOPED(mem) char *url = xasprintf("%s%c%s", realm, strchr(realm, '?') ? '&' : '?', form.ptr);
    return registry_send(registry, (struct http_request){url, &headers}, out, e);
}

static bool fits_a_header(struct span token) {
    for (size_t i = 0; i < token.len; i++) {
        if ((unsigned char)token.ptr[i] <= ' ' || (unsigned char)token.ptr[i] > '~') {
            return false;
        }
    }
    return token.len > 0;
}

static int fetch(struct registry *registry, const struct challenge *challenge, char **header,
                 struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(TEXT_MAX);
    SCOPED(json) json_t *answer = NULL;
    struct http_response response;

    if (ask(registry, challenge, &response, e) < 0) {
        return e->code;
    }
    if (response.status != 200) {
        return registry_refusal(registry, &response, e);
    }
    if (source_read_all(registry_body(registry), &text, e) < 0) {
        return err_wrap(e, "the token server's answer");
    }
    json_parse(buf_span(&text), &answer, e); /* its words would quote the token */
    struct span token = json_get_span(answer, "token");
    if (token.len == 0) {
        token = json_get_span(answer, "access_token");
    }
    if (!fits_a_header(token)) {
        return err_set(e, -EBADMSG, "the registry's token server gave no token");
    }
    *header = xasprintf("Authorization: Bearer %.*s", SPAN_ARG(token));
    return 0;
}

int token_answer(struct registry *registry, struct err *e) {
    SCOPED(mem) char *asked = http_header(registry->http, "WWW-Authenticate");
    SCOPED(challenge) struct challenge challenge = {0};
    char *header = NULL;

    challenge_parse(asked ? asked : "", &challenge);
    if (challenge.realm) {
        if (fetch(registry, &challenge, &header, e) < 0) {
            return e->code;
        }
    } else if (challenge.offers_basic && registry->login->user && !registry->authorization) {
        header = basic_header(registry->login);
    } else {
        return 0;
    }
    free(registry->authorization);
    registry->authorization = header;
    return 1;
}
