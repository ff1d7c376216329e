/*
 * keys.h - a terminal's input, as keys. The bytes may be anything, and split anywhere. No I/O.
 *
 * How they are split matters in one case. Until the terminal has bracketed a paste, lines that
 * arrive together are taken for one, which ends when more is overdue.
 */
#pragma once

#include "core/buf.h"

#define KEYS_PASTE_MAX (4 * MIB)

enum key_kind {
    KEY_TEXT,  /* text: one character, or with a modifier the key's own, in lower case */
    KEY_PASTE, /* text: all of a paste, as valid UTF-8 with LF line endings */
    KEY_PASTE_TOO_LONG,
    KEY_ENTER,
    KEY_TAB,
    KEY_BACKSPACE,
    KEY_DELETE,
    KEY_ESCAPE,
    KEY_UP,
    KEY_DOWN,
    KEY_LEFT,
    KEY_RIGHT,
    KEY_HOME,
    KEY_END,
};

enum key_modifier {
    KEY_SHIFT = 1 << 0,
    KEY_ALT = 1 << 1,
    KEY_CTRL = 1 << 2,
};

struct key {
    enum key_kind kind;
    unsigned modifiers;
    struct span text; /* valid until the next call */
};

static inline bool key_is_ctrl(const struct key *key, char letter) {
    return key->kind == KEY_TEXT && key->modifiers == KEY_CTRL && key->text.len == 1 &&
           *key->text.ptr == letter;
}

struct keys;

struct keys *keys_new(void);
void keys_drop(struct keys **keys);

/* Takes up to 64 KiB between two calls of keys_next() that find nothing. */
void keys_feed(struct keys *keys, struct span bytes);

/* False if more bytes are needed. What is no key that we know, such as a terminal's report, is
 * skipped. With `is_overdue`, a lone ESC is the key of that name. */
bool keys_next(struct keys *keys, bool is_overdue, struct key *out);

/* Whether what is left would be settled if more were overdue. */
bool keys_are_undecided(const struct keys *keys);
