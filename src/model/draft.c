#include "model/draft.h"

#include "core/mem.h"

struct kept_turn {
    uint64_t *serials;
    size_t count; /* 0 if it is not to be used again */
    size_t end;   /* of its text, in the body */
};

static void keep_only(struct draft *draft, size_t count) {
    while (draft->turn_count > count) {
        free(draft->turns[--draft->turn_count].serials);
    }
    buf_truncate(&draft->body, count > 0 ? draft->turns[count - 1].end : draft->head_len);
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

/* Renders the turn at the end of the body. */
static void add_turn(struct draft *draft, const struct provider *provider,
                     const struct dialect *dialect, const struct turn *turn) {
    struct buf *body = &draft->body;
    size_t start = body->len;

    if (add_inside(body, provider->render_turn(dialect, turn)) && start == draft->head_len &&
        body->len > start) {
        memmove(body->ptr + start, body->ptr + start + 1, body->len - start - 1); /* no comma */
        buf_truncate(body, body->len - 1);
    }
    draft->turns = xgrow(draft->turns, draft->turn_count, sizeof *draft->turns);
    struct kept_turn *kept = &draft->turns[draft->turn_count++];
    *kept = (struct kept_turn){xcalloc(turn->count, sizeof *kept->serials),
                               turn->age < provider->fresh_turns ? 0 : turn->count, body->len};
    for (size_t i = 0; i < turn->count; i++) {
        kept->serials[i] = turn->messages[i].serial;
    }
}

/* The body keeps its turns up to the first that has changed. */
static void add_turns(struct draft *draft, const struct provider *provider,
                      const struct dialect *dialect, const struct model_request *request) {
    size_t total = 0, start = 0;

    for (size_t i = 0; i < request->message_count; i++) {
        total += starts_turn(request, i);
    }
    for (size_t place = 0; place < total; place++) {
        struct turn turn = {request->messages + start, 1, total - place - 1};
        while (++start < request->message_count && !starts_turn(request, start)) {
            turn.count++;
        }
        if (place >= draft->turn_count || turn.age < provider->fresh_turns ||
            !is_kept(&draft->turns[place], &turn)) {
            keep_only(draft, place);
            add_turn(draft, provider, dialect, &turn);
        }
    }
    keep_only(draft, total);
}

bool draft_write(struct draft *draft, const struct provider *provider,
                 const struct dialect *dialect, const struct model_request *request, uint64_t cap) {
    SCOPED(buf) struct buf head = BUF_INIT(DRAFT_MAX);
    struct buf *body = &draft->body;

    if (!add_inside(&head, provider->render_head(dialect, request)) ||
        !buf_add_text(&head, ",\"messages\":[")) {
        return false;
    }
    head.ptr[0] = '{';
    if (body->overflowed ||
        !span_equal(span_head(buf_span(body), draft->head_len), buf_span(&head))) {
        keep_only(draft, 0);
        buf_clear(body);
        buf_add(body, buf_span(&head));
        draft->head_len = head.len;
    }
    add_turns(draft, provider, dialect, request);
    buf_add_char(body, ']');
    add_inside(body, provider->render_tail(dialect, cap));
    buf_add_char(body, '}');
    return !body->overflowed;
}
