#include "git/config.h"

#include <ctype.h>

#include "core/mem.h"
#include "core/utf8.h"

#define KEY_MAX (4 * KIB)

void git_config_drop(struct git_config *config) {
    for (size_t i = 0; i < config->count; i++) {
        free(config->items[i].key);
        free(config->items[i].value);
    }
    free(config->items);
    *config = (struct git_config){0};
}

void git_config_add(struct git_config *config, const char *key, const char *value) {
    config->items = xgrow(config->items, config->count, sizeof *config->items);
    config->items[config->count++] =
        (struct git_entry){xstrdup(key), value ? xstrdup(value) : NULL};
}

/* CRLF and the end of the text both read as a newline. */
static char next(struct span *text) {
    if (text->len == 0 || span_skip(text, "\r\n")) {
        return '\n';
    }
    return *span_shift(text, 1).ptr;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static bool is_in_name(char c) {
    return isascii(c) && (isalnum(c) || c == '-');
}

static bool parse_subsection(struct span *text, struct buf *key) {
    char c;

    while (is_blank(c = next(text))) {
    }
    if (c != '"') {
        return false;
    }
    buf_add_char(key, '.');
    while ((c = next(text)) != '"') {
        if (c == '\\') {
            c = next(text);
        }
        if (c == '\n') {
            return false;
        }
        buf_add_char(key, c);
    }
    return next(text) == ']';
}

static bool parse_section(struct span *text, struct buf *key) {
    char c;

    buf_clear(key);
    while (is_in_name(c = next(text)) || c == '.') {
        buf_add_char(key, (char)tolower(c));
    }
    return (c == ']' || (is_blank(c) && parse_subsection(text, key))) && key->len > 0 &&
           buf_add_char(key, '.');
}

static bool parse_escape(struct span *text, struct buf *value) {
    static const char written[] = "ntb\\\"", meant[] = "\n\t\b\\\"";
    char c = next(text);
    const char *found = strchr(written, c);

    return c == '\n' || (found && buf_add_char(value, meant[found - written]));
}

static void skip_line(struct span *text) {
    while (next(text) != '\n') {
    }
}

static bool parse_value(struct span *text, struct buf *value) {
    bool quoted = false;
    size_t solid = 0; /* the length without blanks at the end */

    for (char c; (c = next(text)) != '\n';) {
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(text);
            break;
        }
        if (!quoted && is_blank(c)) {
            buf_add(value, (struct span){&c, value->len > 0});
            continue;
        }
        if (c == '"') {
            quoted = !quoted;
        } else if (c != '\\') {
            buf_add_char(value, c);
        } else if (!parse_escape(text, value)) {
            return false;
        }
        solid = value->len;
    }
    buf_truncate(value, solid);
    return !quoted;
}

static bool parse_entry(struct span *text, char c, struct buf *key, struct git_config *config) {
    SCOPED(buf) struct buf value = BUF_INIT(GIT_CONFIG_MAX);
    size_t section_len = key->len;

    if (section_len == 0 || !isascii(c) || !isalpha(c)) {
        return false;
    }
    for (; is_in_name(c); c = next(text)) {
        buf_add_char(key, (char)tolower(c));
    }
    while (c == ' ' || c == '\t') {
        c = next(text);
    }
    if ((c != '\n' && (c != '=' || !parse_value(text, &value))) || key->overflowed ||
        value.overflowed || config->count == GIT_CONFIG_ENTRIES_MAX) {
        return false;
    }
    git_config_add(config, buf_text(key), c == '=' ? buf_text(&value) : NULL);
    buf_truncate(key, section_len);
    return true;
}

bool git_config_parse(struct span text, struct git_config *config) {
    SCOPED(buf) struct buf key = BUF_INIT(KEY_MAX);
    struct span rest = span_head(text, strnlen(text.ptr, text.len));
    bool ok = true, has_nul = rest.len < text.len;

    span_skip(&rest, UTF8_BOM);
    while (ok && rest.len > 0) {
        char c = next(&rest);
        if (c == '#' || c == ';') {
            skip_line(&rest);
        } else if (c == '[') {
            ok = parse_section(&rest, &key);
        } else if (c != '\n' && !is_blank(c)) {
            ok = parse_entry(&rest, c, &key, config);
        }
    }
    return ok && !has_nul;
}

static void write_quoted(struct buf *out, struct span text) {
    buf_add_char(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        buf_add_text(out, c == '\n' ? "\\n" : c == '"' || c == '\\' ? "\\" : "");
        buf_add(out, (struct span){&c, c != '\n'});
    }
    buf_add_char(out, '"');
}

static void write_section(struct buf *out, struct span section) {
    const char *dot = memchr(section.ptr, '.', section.len);
    struct span name = span_shift(&section, dot ? (size_t)(dot - section.ptr) : section.len);

    buf_printf(out, "[%.*s%s", SPAN_ARG(name), dot ? " " : "");
    if (dot) {
        write_quoted(out, span_after(section, 1));
    }
    buf_add_text(out, "]\n");
}

void git_config_write(const struct git_config *config, struct buf *out) {
    struct span current = span_of("");

    for (size_t i = 0; i < config->count; i++) {
        const struct git_entry *entry = &config->items[i];
        const char *dot = strrchr(entry->key, '.');
        struct span section = {entry->key, (size_t)(dot - entry->key)};
        if (!span_equal(section, current)) {
            write_section(out, section);
            current = section;
        }
        buf_printf(out, "\t%s%s", dot + 1, entry->value ? " = " : "");
        if (entry->value) {
            write_quoted(out, span_of(entry->value));
        }
        buf_add_char(out, '\n');
    }
}

bool git_entry_is_include(const struct git_entry *entry) {
    struct span key = span_of(entry->key);

    return entry->value && (span_is(key, "include.path") ||
                            (span_starts(key, "includeif.") && span_ends(key, ".path")));
}
