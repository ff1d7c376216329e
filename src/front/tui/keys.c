#include "front/tui/keys.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "front/tui/keys_decode.h"

#define PENDING_MAX (128 * KIB)
#define PASTE_END "\033[201~"
#define CTRL_C '\003'

enum state {
    STATE_KEYS,
    STATE_PASTE,
    STATE_BURST, /* a paste without brackets */
    STATE_STRING,
    STATE_SEQUENCE,
};

enum step {
    STEP_STARVED,
    STEP_AGAIN,
    STEP_KEY,
};

struct keys {
    enum state state;
    struct buf pending;
    size_t typed_len; /* this much of it is known to be no burst */
    bool has_brackets;
    struct buf paste; /* with LF line endings, but not yet repaired */
    bool follows_return;
    struct buf text; /* of the last key */
};

struct keys *keys_new(void) {
    struct keys *keys = xcalloc(1, sizeof *keys);

    keys->pending = BUF_INIT(PENDING_MAX);
    keys->paste = BUF_INIT(KEYS_PASTE_MAX);
    keys->text = BUF_INIT(KEYS_PASTE_MAX);
    return keys;
}

void keys_drop(struct keys **keys) {
    if (*keys) {
        buf_drop(&(*keys)->pending);
        buf_drop(&(*keys)->paste);
        buf_drop(&(*keys)->text);
    }
    free(mem_take(keys));
}

void keys_feed(struct keys *keys, struct span bytes) {
    buf_add(&keys->pending, span_head(bytes, buf_room(&keys->pending)));
}

static void consume(struct keys *keys, size_t len) {
    buf_consume(&keys->pending, len);
    keys->typed_len -= MIN(len, keys->typed_len);
}

static bool is_control(char c) {
    return (unsigned char)c < ' ' || c == '\177';
}

/* How much of the start could have been pasted. */
static size_t text_length(struct span bytes) {
    size_t len = 0;

    while (len < bytes.len && (!is_control(bytes.ptr[len]) || bytes.ptr[len] == '\t' ||
                               bytes.ptr[len] == '\r' || bytes.ptr[len] == '\n')) {
        len++;
    }
    return len;
}

/* Nobody types on so soon after Enter that both come in one read. */
static bool starts_burst(struct keys *keys) {
    if (keys->has_brackets || keys->typed_len > 0) {
        return false;
    }
    struct span text = span_head(buf_span(&keys->pending), text_length(buf_span(&keys->pending)));
    const char *enter = memchr(text.ptr, '\r', text.len);

    keys->typed_len = text.len;
    return enter && span_trim(span_after(text, (size_t)(enter - text.ptr))).len > 0;
}

static void move_to_paste(struct keys *keys, size_t len) {
    for (size_t i = 0; i < len && !keys->paste.overflowed; i++) {
        char c = keys->pending.ptr[i];
        if (c != '\n' || !keys->follows_return) {
            buf_add_char(&keys->paste, (char)(c == '\r' ? '\n' : c));
        }
        keys->follows_return = c == '\r';
    }
    consume(keys, len);
}

static enum step finish_paste(struct keys *keys, struct key *out) {
    if (!keys->paste.overflowed) {
        utf8_repair(&keys->text, buf_span(&keys->paste));
    }
    *out = keys->paste.overflowed || keys->text.overflowed
               ? (struct key){KEY_PASTE_TOO_LONG, .text = span_of("")}
               : (struct key){KEY_PASTE, .text = buf_span(&keys->text)};
    buf_drop(&keys->paste);
    keys->follows_return = false;
    keys->state = STATE_KEYS;
    return STEP_KEY;
}

static bool ends_in_interrupt(const struct keys *keys) {
    return keys->pending.len > 0 && keys->pending.ptr[keys->pending.len - 1] == CTRL_C;
}

/* A slow link may pause within a paste. If the end was lost, Ctrl-C is the way out. */
static enum step read_paste(struct keys *keys, bool is_overdue, struct key *out) {
    struct span bytes = buf_span(&keys->pending);
    const char *end = memmem(bytes.ptr, bytes.len, PASTE_END, strlen(PASTE_END));

    if (end) {
        move_to_paste(keys, (size_t)(end - bytes.ptr));
        consume(keys, strlen(PASTE_END));
        return finish_paste(keys, out);
    }
    if (is_overdue && ends_in_interrupt(keys)) {
        move_to_paste(keys, bytes.len - 1);
        consume(keys, 1);
        return finish_paste(keys, out);
    }
    move_to_paste(keys, bytes.len - MIN(bytes.len, strlen(PASTE_END)));
    return STEP_STARVED;
}

static enum step read_burst(struct keys *keys, bool is_overdue, struct key *out) {
    move_to_paste(keys, text_length(buf_span(&keys->pending)));
    return is_overdue || keys->pending.len > 0 ? finish_paste(keys, out) : STEP_STARVED;
}

/* A string may have been only Alt-] and a fast finger, so it also ends at a pause or a control. */
static enum step skip_string(struct keys *keys, bool is_overdue) {
    while (keys->pending.len > 0 && !is_control(*keys->pending.ptr)) {
        consume(keys, 1);
    }
    struct span rest = buf_span(&keys->pending);
    if (!is_overdue && (rest.len == 0 || span_is(rest, "\033"))) {
        return STEP_STARVED;
    }
    consume(keys, span_starts(rest, "\033\\") ? 2 : span_starts(rest, "\a"));
    keys->state = STATE_KEYS;
    return STEP_AGAIN;
}

static enum step skip_sequence(struct keys *keys) {
    while (keys->pending.len > 0 && *keys->pending.ptr >= ' ' && *keys->pending.ptr < '@') {
        consume(keys, 1);
    }
    if (keys->pending.len == 0) {
        return STEP_STARVED;
    }
    consume(keys, *keys->pending.ptr >= '@' && *keys->pending.ptr <= '~');
    keys->state = STATE_KEYS;
    return STEP_AGAIN;
}

static enum step read_key(struct keys *keys, bool is_overdue, struct key *out) {
    if (keys->pending.len == 0) {
        return STEP_STARVED;
    }
    if (starts_burst(keys)) {
        keys->state = STATE_BURST;
        return STEP_AGAIN;
    }
    struct decoded next = keys_decode(buf_span(&keys->pending), is_overdue);
    if (next.kind == DECODED_UNFINISHED) {
        return STEP_STARVED;
    }
    consume(keys, next.len);
    if (next.kind == DECODED_KEY) {
        if (next.key == KEY_TEXT) {
            utf8_encode(&keys->text, next.character);
        }
        *out = (struct key){next.key, next.modifiers, buf_span(&keys->text)};
        return STEP_KEY;
    }
    keys->has_brackets |= next.kind == DECODED_PASTE_START;
    keys->state = next.kind == DECODED_PASTE_START      ? STATE_PASTE
                  : next.kind == DECODED_STRING_START   ? STATE_STRING
                  : next.kind == DECODED_SEQUENCE_START ? STATE_SEQUENCE
                                                        : STATE_KEYS;
    return STEP_AGAIN;
}

bool keys_next(struct keys *keys, bool is_overdue, struct key *out) {
    enum step step = STEP_AGAIN;

    buf_clear(&keys->text);
    while (step == STEP_AGAIN) {
        switch (keys->state) {
        case STATE_KEYS:
            step = read_key(keys, is_overdue, out);
            break;
        case STATE_PASTE:
            step = read_paste(keys, is_overdue, out);
            break;
        case STATE_BURST:
            step = read_burst(keys, is_overdue, out);
            break;
        case STATE_STRING:
            step = skip_string(keys, is_overdue);
            break;
        case STATE_SEQUENCE:
            step = skip_sequence(keys);
            break;
        }
    }
    return step == STEP_KEY;
}

bool keys_are_undecided(const struct keys *keys) {
    switch (keys->state) {
    case STATE_KEYS:
        return keys->pending.len > 0 &&
               keys_decode(buf_span(&keys->pending), true).kind != DECODED_UNFINISHED;
    case STATE_PASTE:
        return ends_in_interrupt(keys);
    default:
        return keys->state != STATE_SEQUENCE;
    }
}
