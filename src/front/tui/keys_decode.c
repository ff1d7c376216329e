#include "front/tui/keys_decode.h"

#include "core/utf8.h"

#define ESC '\033'
#define DEL 0x7f
#define SEQUENCE_MAX 64
#define PASTE_START 200
#define MODIFY_OTHER_KEYS 27

/* Of kitty's protocol. */
#define KEYPAD_ENTER 57414
#define EVENT_RELEASE 3
#define MODIFIER_LOCKS 0xc0U

static const struct decoded unfinished = {DECODED_UNFINISHED};
static const struct decoded noise = {DECODED_NOISE};

static struct decoded named(enum key_kind key, unsigned modifiers) {
    return (struct decoded){DECODED_KEY, .key = key, .modifiers = modifiers};
}

static struct decoded of_length(struct decoded decoded, size_t len) {
    decoded.len = len;
    return decoded;
}

static struct decoded from_character(uint32_t c, unsigned modifiers) {
    if ((modifiers & KEY_CTRL) && (c == 'h' || c == 'i' || c == 'm' || c == '[')) {
        c &= 0x1f;
        modifiers &= ~(unsigned)KEY_CTRL;
    }
    switch (c) {
    case '\r':
        return named(KEY_ENTER, modifiers);
    case '\t':
        return named(KEY_TAB, modifiers);
    case '\b':
    case DEL:
        return named(KEY_BACKSPACE, modifiers);
    case ESC:
        return named(KEY_ESCAPE, modifiers);
    default:
        break;
    }
    if (c < ' ') {
        c = c == 0 ? ' ' : c <= 26 ? c + 'a' - 1 : c + '@';
        modifiers |= KEY_CTRL;
    } else if (modifiers == KEY_SHIFT) {
        c = c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c;
        modifiers = 0;
    } else if (modifiers && c >= 'A' && c <= 'Z') {
        c += 'a' - 'A';
        modifiers |= KEY_SHIFT;
    }
    return (struct decoded){DECODED_KEY, .key = KEY_TEXT, .modifiers = modifiers, .character = c};
}

/* Surrogates are no characters, and kitty numbers its function keys in the private area. */
static struct decoded from_code(uint64_t code, unsigned modifiers) {
    if (code == KEYPAD_ENTER) {
        return named(KEY_ENTER, modifiers);
    }
    return code == 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xf8ff)
               ? noise
               : from_character((uint32_t)code, modifiers);
}

static struct decoded from_letter(char letter, unsigned modifiers) {
    static const char letters[] = "ABDCHF";
    static const enum key_kind keys[] = {KEY_UP, KEY_DOWN, KEY_LEFT, KEY_RIGHT, KEY_HOME, KEY_END};
    const char *found = memchr(letters, letter, COUNT(keys));

    return found ? named(keys[found - letters], modifiers) : noise;
}

static struct decoded from_number(uint64_t number, unsigned modifiers) {
    switch (number) {
    case 1:
    case 7:
        return named(KEY_HOME, modifiers);
    case 3:
        return named(KEY_DELETE, modifiers);
    case 4:
    case 8:
        return named(KEY_END, modifiers);
    default:
        return noise;
    }
}

struct parameter {
    uint64_t value, detail; /* "VALUE:DETAIL"; 0 where left out */
};

/* False for anything but a few numbers, which is how most reports differ from keys. */
static bool read_parameters(struct span text, struct parameter out[3]) {
    struct span field, part;

    for (size_t i = 0; i < 3 && span_split(&text, ';', &field); i++) {
        if ((span_split(&field, ':', &part) && part.len && !span_number(part, 10, &out[i].value)) ||
            (span_split(&field, ':', &part) && part.len &&
             !span_number(part, 10, &out[i].detail))) {
            return false;
        }
    }
    return text.len == 0;
}

static struct decoded from_sequence(char opener, struct span parameters, char final) {
    struct parameter p[3] = {0};

    if (!read_parameters(parameters, p) || p[1].detail == EVENT_RELEASE) {
        return noise;
    }
    uint64_t given = opener == 'O' && !p[1].value ? p[0].value : p[1].value;
    uint64_t bits = (MAX(given, 1) - 1) & ~(uint64_t)MODIFIER_LOCKS;
    unsigned modifiers = (unsigned)(bits & 7) | (bits > 7 ? KEY_ALT : 0); /* Meta or Super */

    switch (final) {
    case 'u':
        return from_code(modifiers == KEY_SHIFT && p[0].detail ? p[0].detail : p[0].value,
                         modifiers);
    case '~':
        return p[0].value == PASTE_START         ? (struct decoded){DECODED_PASTE_START}
               : p[0].value == MODIFY_OTHER_KEYS ? from_code(p[2].value, modifiers)
                                                 : from_number(p[0].value, modifiers);
    case 'Z':
        return named(KEY_TAB, KEY_SHIFT);
    case 'M':
        return opener == 'O' ? named(KEY_ENTER, modifiers) : noise;
    case '^': /* this and the rest are rxvt's */
    case '$':
        return from_number(p[0].value, final == '^' ? KEY_CTRL : KEY_SHIFT);
    case 'a' ... 'd':
        return parameters.len > 0
                   ? noise
                   : from_letter((char)(final - 'a' + 'A'), opener == 'O' ? KEY_CTRL : KEY_SHIFT);
    default:
        return from_letter(final, modifiers);
    }
}

/* ESC [ or ESC O, parameters and a final byte. Any other byte cuts it short, and counts itself. */
static struct decoded decode_sequence(struct span bytes) {
    bool is_console_key = span_starts(bytes, "\033[["); /* F1 to F5 on Linux's console */

    for (size_t i = is_console_key ? 3 : 2; i < bytes.len; i++) {
        unsigned char c = (unsigned char)bytes.ptr[i];
        if (c < ' ' || c >= DEL) {
            return of_length(noise, i);
        }
        if (c >= '@' || (c == '$' && i == 3)) {
            struct span parameters = {bytes.ptr + 2, i - 2};
            return of_length(from_sequence(bytes.ptr[1], parameters, (char)c), i + 1);
        }
        if (i == SEQUENCE_MAX) {
            return (struct decoded){DECODED_SEQUENCE_START, i};
        }
    }
    return unfinished;
}

static struct decoded decode_character(struct span bytes, unsigned modifiers) {
    uint32_t c = 0;
    size_t len = utf8_decode(bytes, &c);

    if (len == 0 && utf8_unfinished(bytes) == bytes.len) {
        return unfinished;
    }
    return of_length(from_character(len > 0 ? c : 0xfffd, modifiers), MAX(len, 1));
}

/* Some terminals say Alt with one more ESC before a key's sequence. Otherwise it was Esc. */
static struct decoded decode_second_escape(struct span bytes, bool is_overdue) {
    struct span rest = span_after(bytes, 1);
    struct decoded inner = noise;

    if (span_starts(rest, "\033[") || span_starts(rest, "\033O")) {
        inner = decode_sequence(rest);
    } else if (rest.len == 1 && !is_overdue) {
        inner = unfinished;
    }
    if (inner.kind != DECODED_KEY && inner.kind != DECODED_UNFINISHED) {
        return of_length(named(KEY_ESCAPE, 0), 1);
    }
    inner.modifiers |= KEY_ALT;
    return of_length(inner, inner.len + 1);
}

struct decoded keys_decode(struct span bytes, bool is_overdue) {
    if (*bytes.ptr != ESC) {
        return decode_character(bytes, 0);
    }
    if (bytes.len == 1) {
        return is_overdue ? of_length(named(KEY_ESCAPE, 0), 1) : unfinished;
    }
    unsigned char second = (unsigned char)bytes.ptr[1];
    bool opens_sequence = second == '[' || second == 'O';
    bool opens_string = second && strchr("]PX^_", second);

    if (second == ESC) {
        return decode_second_escape(bytes, is_overdue);
    }
    if (second < ' ' && second != '\r' && second != '\n' && second != '\b') {
        return of_length(named(KEY_ESCAPE, 0), 1); /* Esc and then Ctrl-C must both count */
    }
    if ((opens_sequence || opens_string) && bytes.len > 2) {
        return opens_sequence ? decode_sequence(bytes) : (struct decoded){DECODED_STRING_START, 2};
    }
    if ((opens_sequence || opens_string) && !is_overdue) {
        return unfinished;
    }
    struct decoded key = decode_character(span_after(bytes, 1), KEY_ALT);
    return of_length(key, key.len + 1);
}
