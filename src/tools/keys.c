#include "tools/keys.h"

#include <ctype.h>

#define ENTER '\r'

static bool skip_nocase(struct span *s, const char *prefix) {
    bool starts = span_is_nocase(span_head(*s, strlen(prefix)), prefix);

    span_shift(s, starts ? strlen(prefix) : 0);
    return starts;
}

static bool add_control_key(struct buf *out, struct span name) {
    static const char *const controls[] = {"^", "ctrl-", "ctrl+", "ctrl ", "control-", "control+"};
    static const char *const escapes[] = {"\\x", "\\u00"};
    bool is_control = span_skip(&name, "C-");
    uint64_t code = 0;

    for (size_t i = 0; i < COUNT(controls) && !is_control; i++) {
        is_control = skip_nocase(&name, controls[i]);
    }
    if (is_control) {
        int letter = name.len == 1 ? toupper((unsigned char)*name.ptr) : 0;
        return letter >= '@' && letter <= '_' && buf_add_char(out, (char)(letter - '@'));
    }
    for (size_t i = 0; i < COUNT(escapes); i++) {
        if (span_skip(&name, escapes[i])) {
            return name.len == 2 && span_number(name, 16, &code) && code < ' ' &&
                   buf_add_char(out, (char)code);
        }
    }
    return false;
}

/* Without brackets most of these are words that a program may want: gdb's "up", a heredoc's EOF. */
static bool add_key(struct buf *out, struct span name) {
    static const struct {
        const char *name, *bytes;
    } keys[] = {
        {"enter", "\r"},    {"return", "\r"},    {"tab", "\t"},      {"space", " "},
        {"esc", "\033"},    {"escape", "\033"},  {"eof", "\004"},    {"up", "\033[A"},
        {"down", "\033[B"}, {"right", "\033[C"}, {"left", "\033[D"}, {"backspace", "\177"},
    };
    bool has_brackets = span_ends(name, ">") && span_skip(&name, "<");

    name.len -= has_brackets;
    for (size_t i = 0; i < COUNT(keys); i++) {
        if ((has_brackets || span_is(name, "Enter")) && span_is_nocase(name, keys[i].name)) {
            return buf_add_text(out, keys[i].bytes);
        }
    }
    return add_control_key(out, name);
}

void keys_add(struct buf *out, struct span input) {
    char last = ' ';

    if (add_key(out, span_trim(input))) {
        return;
    }
    /* A newline that was escaped once too often. */
    if (span_ends(input, "\\n") && !span_ends(input, "\\\\n")) {
        input.len -= 2;
    }
    while (input.len > 0) {
        bool is_newline = span_skip(&input, "\r\n") || span_skip(&input, "\n");
        last = (char)(is_newline ? ENTER : *span_shift(&input, 1).ptr);
        buf_add_char(out, last);
    }
    if ((unsigned char)last >= ' ') {
        buf_add_char(out, ENTER);
    }
}
