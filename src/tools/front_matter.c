#include "tools/front_matter.h"

#include <ctype.h>
#include <yaml.h>

#include "base/library.h"
#include "core/buf.h"
#include "core/mem.h"

#define DEPTH_MAX 32 /* libyaml's time grows with the square of it */

#define YAML_FUNCTIONS(X)           \
    X(yaml_parser_initialize)       \
    X(yaml_parser_set_input_string) \
    X(yaml_parser_parse)            \
    X(yaml_event_delete)            \
    X(yaml_parser_delete)

struct libyaml {
    YAML_FUNCTIONS(LIBRARY_MEMBER)
};

struct reader {
    struct front_matter *matter;
    unsigned depth;
    char *key; /* of the top level, while its value is awaited */
};

static int load(struct libyaml *yaml, struct err *e) {
#define SYMBOL(name) LIBRARY_SYMBOL(*yaml, name)
    const struct library_symbol symbols[] = {YAML_FUNCTIONS(SYMBOL)};

    return library_load("libyaml-0.so.2", "libyaml-0-2", symbols, COUNT(symbols), e);
}

void front_matter_drop(struct front_matter *matter) {
    free(mem_take(&matter->name));
    free(mem_take(&matter->description));
}

static char *on_one_line(struct span text) {
    SCOPED(buf) struct buf line = BUF_INIT(text.len);

    for (size_t i = 0; i < text.len; i++) {
        if ((unsigned char)text.ptr[i] > ' ') {
            buf_add_char(&line, text.ptr[i]);
        } else if (line.len > 0 && !span_ends(buf_span(&line), " ")) {
            buf_add_char(&line, ' ');
        }
    }
    buf_truncate(&line, span_trim(buf_span(&line)).len);
    return line.len > 0 ? buf_take(&line) : NULL;
}

/* Whatever is no scalar comes as an empty one. */
static void take_node(struct reader *reader, struct span text) {
    struct front_matter *matter = reader->matter;
    SCOPED(mem) char *key = mem_take(&reader->key);

    if (!key) {
        reader->key = xmemdup(text.ptr, text.len);
    } else if (strcmp(key, "name") == 0 && !matter->name) {
        matter->name = on_one_line(text);
    } else if (strcmp(key, "description") == 0 && !matter->description) {
        matter->description = on_one_line(text);
    } else if (strcmp(key, "disable-model-invocation") == 0) {
        matter->is_for_users = span_is_nocase(text, "true");
    }
}

static int take_event(struct reader *reader, const yaml_event_t *event, struct err *e) {
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool opens =
        event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
    bool is_node = is_scalar || opens || event->type == YAML_ALIAS_EVENT;

    if (is_node && reader->depth == 0 && event->type != YAML_MAPPING_START_EVENT) {
        return err_set(e, -EBADMSG, "the front matter must be lines of the form \"key: value\"");
    }
    if (is_node && reader->depth == 1) {
        take_node(reader, is_scalar ? (struct span){(const char *)event->data.scalar.value,
                                                    event->data.scalar.length}
                                    : span_of(""));
    }
    reader->depth += opens;
    reader->depth -=
        event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT;
    return reader->depth > DEPTH_MAX ? err_set(e, -EBADMSG, "the front matter is nested too deeply")
                                     : 0;
}

static int read_yaml(const struct libyaml *yaml, struct span text, size_t first_line,
                     struct front_matter *matter, struct err *e) {
    struct reader reader = {matter};
    yaml_parser_t parser;
    yaml_event_t event;
    int r = 0;

    front_matter_drop(matter);
    if (!yaml->yaml_parser_initialize(&parser)) {
        abort();
    }
    yaml->yaml_parser_set_input_string(&parser, (const unsigned char *)text.ptr, text.len);
    for (bool ended = false; r == 0 && !ended;) {
        if (!yaml->yaml_parser_parse(&parser, &event)) {
            r = err_set(e, -EBADMSG, "line %zu is not YAML: %s",
                        first_line + parser.problem_mark.line,
                        parser.problem ? parser.problem : "");
            break;
        }
        r = take_event(&reader, &event, e);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml->yaml_event_delete(&event);
    }
    yaml->yaml_parser_delete(&parser);
    free(reader.key);
    return r;
}

/* Prose, as opposed to YAML's own syntax, however broken. "[file] [line]" is prose. */
static bool is_prose(struct span value) {
    if (value.len == 0 || strchr("|>#{", *value.ptr)) {
        return false;
    }
    if (*value.ptr == '"' || *value.ptr == '\'') {
        return value.ptr[value.len - 1] != *value.ptr &&
               memchr(value.ptr + 1, *value.ptr, value.len - 1);
    }
    return *value.ptr != '[' || memchr(value.ptr, ']', value.len);
}

/* Makes a block of each top-level value that is prose: in a block, no character is special. */
static void fence_prose(struct span text, struct buf *out) {
    bool in_block = false;

    for (struct span line; span_split(&text, '\n', &line);) {
        struct span value = line, key = {0};
        if (line.len > 0 && !isspace((unsigned char)*line.ptr)) {
            in_block = span_split(&value, ':', &key) && *line.ptr != '#' && *line.ptr != '-' &&
                       is_prose(span_trim(value));
        }
        if (in_block && key.len > 0) {
            buf_printf(out, "%.*s: >\n", SPAN_ARG(key));
        }
        value = in_block ? span_trim(value) : line;
        buf_printf(out, "%s%.*s\n", in_block ? " " : "", SPAN_ARG(value));
    }
}

static int find_yaml(struct span *text, struct span *yaml, size_t *first_line, struct err *e) {
    struct span line = {0};

    for (*first_line = 1; line.len == 0 && span_split(text, '\n', &line); ++*first_line) {
        line = span_trim(line);
    }
    if (!span_is(line, "---")) {
        return err_set(e, -EBADMSG,
                       "it must start with a line of ---, then name: and description:, then ---");
    }
    *yaml = *text;
    while (span_split(text, '\n', &line)) {
        if (span_starts(line, "---") && span_is(span_trim(line), "---")) {
            yaml->len = (size_t)(line.ptr - yaml->ptr);
            return yaml->len > FRONT_MATTER_MAX
                       ? err_set(e, -EFBIG, "the front matter is over %zu KiB",
                                 FRONT_MATTER_MAX / KIB)
                       : 0;
        }
    }
    return err_set(e, -EBADMSG, "the front matter lacks its closing line of ---");
}

int front_matter_parse(struct span text, struct front_matter *out, struct err *e) {
    SCOPED(buf) struct buf fenced = BUF_INIT(4 * FRONT_MATTER_MAX);
    struct libyaml yaml;
    struct span source = {0};
    size_t first_line;

    if (find_yaml(&text, &source, &first_line, e) < 0 || load(&yaml, e) < 0) {
        return e->code;
    }
    out->body = span_trim(text);
    if (read_yaml(&yaml, source, first_line, out, e) == 0) {
        return 0;
    }
    fence_prose(source, &fenced);
    return read_yaml(&yaml, buf_span(&fenced), 0, out, &(struct err){0}) < 0 ? e->code : 0;
}
