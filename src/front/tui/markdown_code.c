#include <ctype.h>

#include "front/tui/markdown_private.h"

#define INK_COMMENT INK_DIM
#define INK_STRING INK_GOOD
#define INK_KEYWORD INK_ACCENT

/* A stretch of code in one ink. */
struct passage {
    const char *start;
    const char *end; /* NULL for the end of the line */
    unsigned ink;
    enum {
        ANYWHERE,
        AFTER_SPACE,
        LINE_START,
    } place;
    bool spans_lines;
};

/* clang-format off */
#define STRING(quote) {quote, quote, INK_STRING}
#define LONG_STRING(quote) {quote, quote, INK_STRING, .spans_lines = true}
#define COMMENT(start) {start, NULL, INK_COMMENT, AFTER_SPACE}
#define LONG_COMMENT(start, end) {start, end, INK_COMMENT, .spans_lines = true}
#define LINE(start, ink) {start, NULL, ink, LINE_START}
#define AS_IN_C COMMENT("//"), LONG_COMMENT("/*", "*/"), STRING("\"")

static const struct language {
    const char *names, *keywords; /* each between spaces */
    struct passage passages[6];
} languages[] = {
    {" c h cpp c++ cc cs csharp java kotlin kt swift php ",
     " break case catch class const continue default do else enum for fun func goto if import"
     " namespace new private public return static struct switch throw try typedef using while ",
     {AS_IN_C, STRING("'")}},
    {" js javascript jsx ts typescript tsx ",
     " async await break case catch class const continue default else export extends for from"
     " function if import interface let new of return switch throw try type var while ",
     {AS_IN_C, STRING("'"), LONG_STRING("`")}},
    {" go golang ",
     " break case const continue default defer else for func go if import interface package range"
     " return select struct switch type var ",
     {AS_IN_C, STRING("'"), LONG_STRING("`")}},
    {" rust rs ",
     " as async await break const continue else enum fn for if impl in let loop match mod mut pub"
     " return struct trait type unsafe use where while ",
     {AS_IN_C}},
    {" python py python3 ",
     " and as assert async await break class continue def elif else except finally for from if"
     " import in is lambda not or pass raise return try while with yield ",
     {COMMENT("#"), LONG_STRING("\"\"\""), LONG_STRING("'''"), STRING("\""), STRING("'")}},
    {" sh bash zsh shell ", " case do done elif else esac export fi for if then while ",
     {COMMENT("#"), STRING("\""), STRING("'")}},
    {" toml yaml yml ini make makefile cmake meson dockerfile ruby rb perl ", "",
     {COMMENT("#"), STRING("\""), STRING("'")}},
    {" json jsonc css ", "", {AS_IN_C}},
    {" sql lua ", "", {COMMENT("--"), STRING("\""), STRING("'")}},
    {" html xml svg ", "", {LONG_COMMENT("<!--", "-->"), STRING("\"")}},
    {" diff patch ", "",
     {LINE("+++ ", INK_BOLD), LINE("--- ", INK_BOLD), LINE("@@", INK_CODE), LINE("+", INK_GOOD),
      LINE("-", INK_BAD)}},
};
/* clang-format on */

static bool is_listed(const char *list, struct span word) {
    char spaced[24];
    size_t len = (size_t)snprintf(spaced, sizeof spaced, " %.*s ", SPAN_ARG(word));

    return len < sizeof spaced && strstr(list, spaced);
}

static size_t word_length(struct span text) {
    size_t len = 0;

    while (isalnum((unsigned char)byte_at(text, len)) || byte_at(text, len) == '_') {
        len++;
    }
    return len;
}

struct highlighter highlighter_for(struct span info) {
    for (size_t i = 0; i < COUNT(languages); i++) {
        if (is_listed(languages[i].names, span_head(info, word_length(info)))) {
            return (struct highlighter){&languages[i]};
        }
    }
    return (struct highlighter){0};
}

static const struct passage *passage_at(const struct language *language, struct span line,
                                        size_t at) {
    for (const struct passage *passage = language->passages; passage->start; passage++) {
        if (span_starts(span_after(line, at), passage->start) &&
            (at == 0 || passage->place == ANYWHERE ||
             (passage->place == AFTER_SPACE && isspace((unsigned char)line.ptr[at - 1])))) {
            return passage;
        }
    }
    return NULL;
}

/* Returns the offset after the open passage, and closes it unless it goes on. */
static size_t pass(struct highlighter *highlighter, struct span line, size_t at) {
    const struct passage *passage = highlighter->open;

    for (; passage->end && at < line.len; at += line.ptr[at] == '\\' ? 2 : 1) {
        if (span_starts(span_after(line, at), passage->end)) {
            highlighter->open = NULL;
            return at + strlen(passage->end);
        }
    }
    highlighter->open = passage->spans_lines ? passage : NULL;
    return line.len;
}

/* Returns the offset after the token that starts at `at`, and gives its ink. */
static size_t read_token(struct highlighter *highlighter, struct span line, size_t at,
                         unsigned *ink) {
    if (!highlighter->open && (highlighter->open = passage_at(highlighter->language, line, at))) {
        at += strlen(highlighter->open->start);
    }
    if (highlighter->open) {
        *ink = highlighter->open->ink;
        return pass(highlighter, line, at);
    }
    struct span word = {line.ptr + at, word_length(span_after(line, at))};
    *ink = word.len > 0 && is_listed(highlighter->language->keywords, word) ? INK_KEYWORD : 0;
    return at + MAX(word.len, 1);
}

void highlighter_add(struct highlighter *highlighter, unsigned ink, struct span line,
                     struct rows *rows) {
    size_t drawn = 0;

    for (size_t at = 0, end; highlighter->language && at < line.len; at = end) {
        unsigned token_ink;
        end = read_token(highlighter, line, at, &token_ink);
        if (token_ink != INK_PLAIN) {
            rows_add_code(rows, ink, (struct span){line.ptr + drawn, at - drawn});
            rows_add_code(rows, ink_within(ink, token_ink), (struct span){line.ptr + at, end - at});
            drawn = end;
        }
    }
    rows_add_code(rows, ink, span_after(line, drawn));
}
