#include "model/draft.h"

#include "core/mem.h"

struct kept_turn {
    uint64_t *serials;
    size_t count; /* 0 if it is not to be used again */
    struct buf text;
};

static void keep_only(struct draft *draft, size_t count) {
    while (draft->turn_count > count) {
        struct kept_turn *kept = &draft->turns[--draft->turn_count];
        free(kept->serials);
        buf_drop(&kept->text);
    }
}

void draft_drop(struct draft *draft) {
    keep_only(draft, 0);
    free(mem_take(&draft->turns));
    buf_drop(&draft->body);
}

static bool starts_turn(const struct model_request *request, size_t i) {
    return i == 0 || (request->messages[i].role == ROLE_ASSISTANT) !=
                         (request->messages[i - 1].role == ROLE_ASSISTANT);
}

static bool is_kept(const struct kept_turn *kept, const struct turn *turn) {
    bool same = kept->count == turn->count;

    for (size_t i = 0; same && i < turn->count; i++) {
        same = kept->serials[i] != 0 && kept->serials[i] == turn->messages[i].serial;
    }
    return same;
}

/* Adds what stands between the brackets of a list or an object. Takes `value`. */
static bool add_inside(struct buf *out, json_t *value) {
    SCOPED(json) json_t *owned = value;
    size_t start = out->len;

    if (!json_write(out, owned)) {
        return false;
    }
    out->ptr[start] = ',';
    buf_truncate(out, out->len - start > strlen("[]") ? out->len - 1 : start);
    return true;
}

/* The turn's text, which starts with a comma. */
static const struct buf *recall(struct draft *draft, size_t place, const struct provider *provider,
                                const struct dialect *dialect, const struct turn *turn) {
    if (place == draft->turn_count) {
        draft->turns = xgrow(draft->turns, draft->turn_count++, sizeof *draft->turns);
    }
    struct kept_turn *kept = &draft->turns[place];
    bool is_fresh = turn->age < provider->fresh_turns;
    if (is_fresh || !is_kept(kept, turn)) {
        buf_drop(&kept->text);
        kept->text = BUF_INIT(DRAFT_MAX);
        add_inside(&kept->text, provider->render_turn(dialect, turn));
        kept->serials = xreallocarray(kept->serials, turn->count, sizeof *kept->serials);
        kept->count = is_fresh ? 0 : turn->count;
        for (size_t i = 0; i < turn->count; i++) {
            kept->serials[i] = turn->messages[i].serial;
        }
    }
    return &kept->text;
}

static void add_turns(struct draft *draft, const struct provider *provider,
                      const struct dialect *dialect, const struct model_request *request) {
    size_t total = 0, start = 0, empty_len = draft->body.len;

    for (size_t i = 0; i < request->message_count; i++) {
        total += starts_turn(request, i);
    }
    keep_only(draft, total);
    for (size_t place = 0; place < total; place++) {
        struct turn turn = {request->messages + start, 1, total - place - 1};
        while (++start < request->message_count && !starts_turn(request, start)) {
            turn.count++;
        }
        const struct buf *text = recall(draft, place, provider, dialect, &turn);
        buf_add(&draft->body, span_after(buf_span(text), draft->body.len == empty_len));
        draft->body.overflowed |= text->overflowed;
    }
}

bool draft_write(struct draft *draft, const struct provider *provider,
                 const struct dialect *dialect, const struct model_request *request, uint64_t cap) {
    struct buf *body = &draft->body;

    buf_clear(body);
    if (!add_inside(body, provider->render_head(dialect, request))) {
        return false;
    }
    body->ptr[0] = '{';
    buf_add_text(body, ",\"messages\":[");
    add_turns(draft, provider, dialect, request);
    buf_add_char(body, ']');
    add_inside(body, provider->render_tail(dialect, cap));
    buf_add_char(body, '}');
    return !body->overflowed;
}
