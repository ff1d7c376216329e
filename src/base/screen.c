#include "base/screen.h"

#include "core/utf8.h"

#define ESCAPE '\033'
#define REPLACEMENT 0xfffd

/* So that a few bytes cannot make many spaces. */
#define JUMP_MAX 200

static size_t length_without_spaces(const struct screen *screen) {
    size_t length = screen->length;

    while (length > 0 && screen->cells[length - 1] == ' ') {
        length--;
    }
    return length;
}

static void emit_line(struct screen *screen, const char *ending) {
    SCOPED(buf) struct buf line = BUF_INIT(4 * SCREEN_CELLS + 1);
    size_t length = screen->is_redrawn && *ending ? length_without_spaces(screen) : screen->length;

    for (size_t i = 0; i < length; i++) {
        utf8_encode(&line, screen->cells[i]);
    }
    buf_add_text(&line, ending);
    screen->emit(screen->context, buf_span(&line));
    screen->is_fresh = false;
}

static void end_line(struct screen *screen, const char *ending) {
    if (screen->is_fresh || screen->length == 0) {
        emit_line(screen, ending);
    }
    screen->length = screen->cursor = 0;
    screen->is_redrawn = false;
}

static void put(struct screen *screen, uint32_t code_point) {
    if (screen->cursor >= SCREEN_CELLS) {
        end_line(screen, "");
    }
    while (screen->length < screen->cursor) {
        screen->cells[screen->length++] = ' ';
    }
    screen->is_redrawn |= screen->cursor < screen->length;
    screen->cells[screen->cursor++] = code_point;
    screen->length = MAX(screen->length, screen->cursor);
    screen->is_fresh = true;
}

static void move(struct screen *screen, size_t column) {
    screen->cursor = MIN(column, MAX(screen->length, JUMP_MAX));
}

static void obey_sequence(struct screen *screen, char final) {
    size_t count = MAX(screen->parameter, 1);

    if (final == 'K' || (final == 'J' && screen->parameter == 0)) {
        bool is_all = screen->parameter > 1 ||
                      (screen->parameter == 1 && screen->cursor + 1 >= screen->length);
        screen->length = is_all                   ? 0
                         : screen->parameter == 0 ? MIN(screen->length, screen->cursor)
                                                  : screen->length;
    } else if (final == 'C') {
        move(screen, screen->cursor + count);
    } else if (final == 'D') {
        move(screen, screen->cursor - MIN(screen->cursor, count));
    } else if (final == 'G') {
        move(screen, count - 1);
    } else if (strchr("ABEFHJdf", final)) {
        if (screen->length > 0) {
            end_line(screen, "\n");
        }
        screen->cursor = 0;
    }
}

static void take_escaped(struct screen *screen, char c) {
    if (screen->state == SCREEN_ESCAPE && c >= '0') {
        screen->parameter = 0;
        screen->state = c == '['             ? SCREEN_SEQUENCE
                        : strchr("]PX^_", c) ? SCREEN_STRING
                                             : SCREEN_TEXT;
    } else if (screen->state == SCREEN_SEQUENCE && c >= '0' && c <= '9') {
        screen->parameter = MIN(screen->parameter * 10 + (size_t)(c - '0'), SCREEN_CELLS);
    } else if (screen->state == SCREEN_SEQUENCE && c >= '@') {
        screen->state = SCREEN_TEXT;
        obey_sequence(screen, c);
    }
}

/* A newline also ends a sequence that was never finished, or it would swallow all that follows. */
static void take_control(struct screen *screen, char c) {
    if (c == ESCAPE) {
        screen->state = SCREEN_ESCAPE;
    } else if (c == '\a') {
        screen->state = SCREEN_TEXT;
    } else if (c == '\n') {
        screen->state = SCREEN_TEXT;
        end_line(screen, "\n");
    } else if (c == '\r') {
        screen->cursor = 0;
    } else if (c == '\b') {
        screen->cursor -= screen->cursor > 0;
    } else if (c == '\t' && screen->state == SCREEN_TEXT) {
        put(screen, '\t');
    }
}

static void take_text(struct screen *screen, char c) {
    uint32_t code_point = 0;

    screen->character[screen->character_len++] = c;
    struct span so_far = {screen->character, screen->character_len};
    if (utf8_decode(so_far, &code_point) > 0) {
        screen->character_len = 0;
        if (code_point < 0x7f || code_point > 0x9f) {
            put(screen, code_point);
        }
    } else if (so_far.len == sizeof screen->character || utf8_unfinished(so_far) != so_far.len) {
        screen->character_len = 0;
        put(screen, REPLACEMENT);
    }
}

void screen_write(struct screen *screen, struct span bytes) {
    for (size_t i = 0; i < bytes.len; i++) {
        unsigned char c = (unsigned char)bytes.ptr[i];

        if (screen->character_len > 0 && (c & 0xc0) != 0x80) {
            screen->character_len = 0;
            put(screen, REPLACEMENT);
        }
        if (c < ' ') {
            take_control(screen, (char)c);
        } else if (screen->state == SCREEN_TEXT) {
            take_text(screen, (char)c);
        } else if (c < 0x7f) {
            take_escaped(screen, (char)c);
        }
    }
}

void screen_flush(struct screen *screen) {
    if (screen->is_fresh && screen->length > 0) {
        emit_line(screen, "");
    }
}

bool screen_shows_prompt(const struct screen *screen) {
    size_t length = length_without_spaces(screen);
    uint32_t last = length > 0 ? screen->cells[length - 1] : ' ';

    return screen->cursor >= length && last < 0x80 && strchr(":?>$#])", (int)last);
}
