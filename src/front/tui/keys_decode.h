/*
 * keys_decode.h - the many ways in which terminals spell one key. For keys.c.
 */
#pragma once

#include "front/tui/keys.h"

enum decoded_kind {
    DECODED_UNFINISHED,
    DECODED_KEY,
    DECODED_NOISE,
    DECODED_PASTE_START,
    DECODED_STRING_START,   /* of a title, a colour or the like */
    DECODED_SEQUENCE_START, /* of one that is too long to be a key */
};

struct decoded {
    enum decoded_kind kind;
    size_t len;
    enum key_kind key;
    unsigned modifiers;
    uint32_t character; /* of KEY_TEXT */
};

/* What `bytes`, which is not empty, starts with. If more is overdue, a start that is a key by
 * itself is that key; any other waits for its end, however slow the link. */
struct decoded keys_decode(struct span bytes, bool is_overdue);
