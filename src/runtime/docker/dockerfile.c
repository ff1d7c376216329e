#include "runtime/docker/dockerfile.h"

#include <ctype.h>

#include "core/buf.h"
#include "core/mem.h"
#include "core/utf8.h"

#define WORD_MAX KIB

struct reader {
    struct strv arguments; /* NAME=VALUE */
    struct strv images;
};

static struct span take_while(struct span *text, int (*belongs)(int)) {
    size_t len = 0;

    while (len < text->len && belongs((unsigned char)text->ptr[len])) {
        len++;
    }
    return span_shift(text, len);
}

static int is_of_name(int c) {
    return isalnum(c) || c == '_';
}

static struct span next_word(struct span *line) {
    *line = span_trim(*line);
    return take_while(line, isgraph);
}

/* `word` is just past the $ of $NAME, ${NAME} or ${NAME:-FALLBACK}. */
static struct span take_variable(const struct reader *reader, struct span *word) {
    bool has_braces = span_skip(word, "{");
    struct span name = take_while(word, is_of_name), rest = span_of("");
    SCOPED(mem) char *key = xmemdup(name.ptr, name.len);
    const char *value = strv_getenv(&reader->arguments, key);

    if (has_braces) {
        span_split(word, '}', &rest);
    }
    return value && *value ? span_of(value) : span_skip(&rest, ":-") ? rest : span_of("");
}

static char *expand(const struct reader *reader, struct span word) {
    SCOPED(buf) struct buf out = BUF_INIT(WORD_MAX);

    while (word.len > 0) {
        char c = *span_shift(&word, 1).ptr;
        if (c == '$') {
            buf_add(&out, take_variable(reader, &word));
        } else if (c != '"' && c != '\'') {
            buf_add_char(&out, c);
        }
    }
    return xstrdup(buf_text(&out));
}

static void add_image(struct reader *reader, struct span word) {
    if (word.len > 0 && reader->images.count < DOCKERFILE_NAMES_MAX) {
        strv_push(&reader->images, expand(reader, word));
    }
}

static void read_instruction(struct reader *reader, struct span line) {
    struct span verb = next_word(&line), word = next_word(&line);

    for (; span_starts(word, "--"); word = next_word(&line)) {
        if (span_skip(&word, "--from=")) {
            add_image(reader, word);
        }
    }
    if (span_is_nocase(verb, "FROM")) {
        add_image(reader, word);
    }
    /* Only those above the first FROM are known to it and to the later ones. */
    for (; span_is_nocase(verb, "ARG") && word.len > 0 && reader->images.count == 0;
         word = next_word(&line)) {
        SCOPED(mem) char *assignment = expand(reader, word);
        if (strchr(assignment, '=') && reader->arguments.count < DOCKERFILE_NAMES_MAX) {
            strv_putenv(&reader->arguments, assignment);
        }
    }
}

struct strv dockerfile_images(struct span text) {
    SCOPED(buf) struct buf instruction = BUF_INIT(text.len + 1);
    struct reader reader = {0};

    span_skip(&text, UTF8_BOM);
    for (struct span line; span_split(&text, '\n', &line);) {
        struct span bare = span_trim(line);
        if (bare.len == 0 || span_starts(bare, "#")) {
            continue;
        }
        if (span_ends(bare, "\\")) {
            buf_add(&instruction, span_head(line, (size_t)(bare.ptr - line.ptr) + bare.len - 1));
            continue;
        }
        buf_add(&instruction, line);
        read_instruction(&reader, buf_span(&instruction));
        buf_clear(&instruction);
    }
    strv_drop(&reader.arguments);
    return reader.images;
}
