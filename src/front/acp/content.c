#include "front/acp/content.h"

#include "base/base64.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "front/acp/params.h"
#include "session/aside.h"

#define NAME_BYTES 1000

struct gathering {
    struct session *session;
    struct herald *herald;
    struct buf *prompt;
    const struct cancel *cancel;
    unsigned images;
};

static void add_word(struct buf *prompt, const char *word) {
    bool is_apart = prompt->len == 0 || strchr(" \t\n(", prompt->ptr[prompt->len - 1]);

    buf_printf(prompt, "%s%s", is_apart ? "" : " ", word);
}

/* Puts what the model would call it into the prompt, and returns that. */
static char *add_name(struct gathering *gathering, struct span uri, char **inside) {
    struct span selection;
    SCOPED(buf) struct buf name = BUF_INIT(SIZE_MAX / 2);

    *inside = places_in_by_uri(&gathering->herald->calls.places, uri, &selection);
    utf8_repair(&name, span_of(*inside ? *inside : ""));
    utf8_repair(&name, utf8_head(*inside ? selection : uri, NAME_BYTES));
    add_word(gathering->prompt, buf_text(&name));
    return buf_take(&name);
}

static int attach_encoded(struct session *session, const char *name, struct span data,
                          struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(data.len);

    return base64_decode(&bytes, data) ? aside_attach(session, name, buf_span(&bytes), e)
                                       : err_set(e, -EINVAL, "%s is not in base64", name);
}

static int add_text(struct gathering *gathering, const json_t *block, struct err *e) {
    (void)e;
    utf8_repair(gathering->prompt, json_get_span(block, "text"));
    return 0;
}

static int add_image(struct gathering *gathering, const json_t *block, struct err *e) {
    SCOPED(mem) char *name = xasprintf("[image %u]", ++gathering->images);

    add_word(gathering->prompt, name);
    return attach_encoded(gathering->session, name, json_get_span(block, "data"), e);
}

static int add_resource(struct gathering *gathering, const json_t *block, struct err *e) {
    const json_t *resource = json_object_get(block, "resource");
    SCOPED(mem) char *inside = NULL;
    SCOPED(mem) char *name = add_name(gathering, json_get_span(resource, "uri"), &inside);

    if (json_is_string(json_object_get(resource, "text"))) {
        return aside_attach(gathering->session, name, json_get_span(resource, "text"), e);
    }
    return json_is_string(json_object_get(resource, "blob"))
               ? attach_encoded(gathering->session, name, json_get_span(resource, "blob"), e)
               : err_set(e, -EINVAL, "%s has neither a text nor a blob", name);
}

/* One that cannot be read is still a name, which the model may know what to do with. */
static int add_link(struct gathering *gathering, const json_t *block, struct err *e) {
    struct span uri = json_get_span(block, "uri");
    SCOPED(mem) char *inside = NULL;
    SCOPED(mem) char *name = add_name(gathering, uri, &inside);

    int r = inside ? aside_mention(gathering->session, inside, gathering->cancel, e) : 0;
    if (r < 0 && !cancel_is_cause(r)) {
        herald_notice(gathering->herald, "the model gets only the name of %s: %s", name, e->msg);
    } else if (!inside && span_starts(uri, "file:")) {
        herald_notice(gathering->herald,
                      "the model gets only the name of %s: it is not in the sandbox", name);
    }
    return cancel_is_cause(r) ? r : 0;
}

static const struct block_kind {
    const char *type;
    const char *within, *needs; /* the string that it must have, and in which member */
    int (*add)(struct gathering *gathering, const json_t *block, struct err *e);
} kinds[] = {
    {"text", NULL, "text", add_text},
    {"image", NULL, "data", add_image},
    {"resource", "resource", "uri", add_resource},
    {"resource_link", NULL, "uri", add_link},
};

static const struct block_kind *kind_of(const json_t *block) {
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (span_is(json_get_span(block, "type"), kinds[i].type)) {
            return &kinds[i];
        }
    }
    return NULL;
}

int content_check(const json_t *blocks, struct err *e) {
    bool says_something = false;

    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        const struct block_kind *kind = kind_of(block);
        if (!kind) {
            return err_set(e, JSONRPC_INVALID_PARAMS,
                           "prompt[%zu] must be text, an image, a resource or a resource_link", i);
        }
        block = kind->within ? json_object_get(block, kind->within) : block;
        if (!json_is_string(json_object_get(block, kind->needs))) {
            return err_set(e, JSONRPC_INVALID_PARAMS, "prompt[%zu] lacks its %s", i, kind->needs);
        }
        says_something |= span_trim(json_get_span(block, kind->needs)).len > 0;
    }
    return says_something ? 0
                          : err_set(e, JSONRPC_INVALID_PARAMS,
                                    "prompt must be an array of content blocks, not all empty");
}

int content_gather(const json_t *blocks, struct session *session, struct herald *herald,
                   struct buf *prompt, const struct cancel *cancel, struct err *e) {
    struct gathering gathering = {session, herald, prompt, cancel};
    const struct block_kind *last = NULL;

    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        const struct block_kind *kind = kind_of(block);
        assert(kind); /* by content_check() */
        /* Editors split a sentence at each mention, so only two texts are two paragraphs. */
        buf_add_text(prompt, kind == last && kind->add == add_text ? "\n\n" : "");
        if (kind->add(&gathering, block, e) < 0) {
            aside_forget(session);
            return e->code = cancel_is_cause(e->code) ? e->code : JSONRPC_INVALID_PARAMS;
        }
        last = kind;
    }
    return 0;
}
