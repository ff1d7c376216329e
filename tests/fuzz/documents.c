/*
 * documents.c - a project's settings, a schema with a value, a skill, and a workspace's record.
 */
#include "fuzz.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/schema.h"
#include "config/toml.h"
#include "core/utf8.h"
#include "tools/front_matter.h"
#include "workspace/record.h"

static void write_string(struct buf *out, struct span text) {
    buf_add_char(out, '"');
    for (uint32_t c = 0; text.len > 0;) {
        struct span character = span_shift(&text, utf8_decode(text, &c));
        CHECK(character.len > 0);
        if (c < ' ' || c == '"' || c == '\\' || c == 0x7f) {
            buf_printf(out, "\\u%04x", c);
        } else {
            buf_add(out, character);
        }
    }
    buf_add_char(out, '"');
}

static void write_items(struct buf *out, const struct toml *value, unsigned depth);

static void write_value(struct buf *out, const struct toml *value, unsigned depth) {
    CHECK(depth <= TOML_MAX_DEPTH && value->line > 0);
    switch (value->type) {
    case TOML_STRING:
        write_string(out, value->text);
        break;
    case TOML_INTEGER:
        buf_printf(out, "%" PRId64, value->integer);
        break;
    case TOML_FLOAT:
        buf_printf(out, "%.17e", value->real);
        break;
    case TOML_BOOLEAN:
        buf_add_text(out, value->boolean ? "true" : "false");
        break;
    case TOML_DATETIME:
        buf_add(out, value->text);
        break;
    default:
        buf_add_char(out, value->type == TOML_TABLE ? '{' : '[');
        write_items(out, value, depth);
        buf_add_char(out, value->type == TOML_TABLE ? '}' : ']');
    }
}

/* All but the root is written inline. */
static void write_items(struct buf *out, const struct toml *value, unsigned depth) {
    for (size_t i = 0; i < value->count; i++) {
        buf_add_text(out, i == 0 ? "" : depth == 0 ? "\n" : ", ");
        if (value->type == TOML_TABLE) {
            write_string(out, value->items[i]->key);
            buf_add_text(out, " = ");
        }
        write_value(out, value->items[i], depth + 1);
    }
}

static bool rewrite(struct span text, struct buf *out) {
    SCOPED(toml) struct toml *root = NULL;
    struct err e;

    if (toml_parse(text, &root, &e) < 0) {
        CHECK(e.code == -EINVAL && span_starts(span_of(e.msg), "line "));
        CHECK(utf8_valid(span_of(e.msg)));
        return false;
    }
    write_items(out, root, 0);
    return true;
}

/* A tree can be written and read again, so it has no key twice. A BOM and CRLF change nothing. */
void fuzz_toml(struct span input) {
    SCOPED(buf) struct buf once = ROOMY_BUF;
    SCOPED(buf) struct buf again = ROOMY_BUF;
    SCOPED(buf) struct buf from_windows = ROOMY_BUF;

    if (!rewrite(input, &once)) {
        return;
    }
    CHECK(rewrite(buf_span(&once), &again));
    CHECK_SAME(buf_span(&once), buf_span(&again));
    if (!utf8_valid(input) || memchr(input.ptr, '\r', input.len) || span_starts(input, UTF8_BOM)) {
        return;
    }
    buf_add_text(&from_windows, UTF8_BOM);
    add_with_crlf(&from_windows, input);
    buf_clear(&again);
    CHECK(rewrite(buf_span(&from_windows), &again));
    CHECK_SAME(buf_span(&once), buf_span(&again));
}

/* The input is [schema, value, ...]. Whatever fits a schema does not fit its negation. */
void fuzz_schema(struct span input) {
    SCOPED(json) json_t *all = NULL;
    struct err e;

    if (json_parse(input, &all, &e) < 0 || json_array_size(all) == 0) {
        return;
    }
    json_t *schema = json_array_get(all, 0);
    if (schema_verify(schema, &e) < 0) {
        CHECK(e.code == -EINVAL && utf8_valid(span_of(e.msg)));
        return;
    }
    /* References would lead elsewhere in it, and it may be too deep. */
    SCOPED(json) json_t *negation = json_pack("{s:O}", "not", schema);
    bool can_negate = !memchr(input.ptr, '#', input.len) && schema_verify(negation, &e) == 0;

    for (size_t i = 1; i < MIN(json_array_size(all), 8); i++) {
        int r = schema_match(schema, json_array_get(all, i), &e);
        CHECK(r == 0 || ((r == -EBADMSG || r == -E2BIG) && utf8_valid(span_of(e.msg))));
        CHECK(r == -E2BIG || !can_negate ||
              schema_match(negation, json_array_get(all, i), &e) != r);
    }
}

static bool is_one_line(const char *text) {
    return !text || (*text && utf8_valid(span_of(text)) && !strpbrk(text, "\r\n\033"));
}

/* Nothing in a skill's name or description can start a line of its own in the prompt. */
void fuzz_skill(struct span input) {
    SCOPED(front_matter) struct front_matter matter = {0};
    SCOPED(buf) struct buf text = ROOMY_BUF;
    struct err e;

    utf8_repair(&text, input);
    if (front_matter_parse(buf_span(&text), &matter, &e) < 0) {
        CHECK((e.code == -EBADMSG || e.code == -EFBIG) && is_one_line(e.msg));
        return;
    }
    CHECK(is_one_line(matter.name) && is_one_line(matter.description));
    CHECK(matter.body.len < text.len && utf8_valid(matter.body));
}

/* A record can be written and read again, but not once it is cut short. */
void fuzz_record(struct span input) {
    SCOPED(record) struct record first = {0};
    SCOPED(record) struct record second = {0};
    SCOPED(buf) struct buf once = ROOMY_BUF;
    SCOPED(buf) struct buf again = ROOMY_BUF;
    struct err e;

    if (record_parse(input, &first, &e) < 0) {
        CHECK(e.code == RECORD_DAMAGED || e.code == RECORD_TOO_NEW);
        return;
    }
    CHECK(record_parse(span_head(input, span_fnv1a(input) % input.len), &second, &e) < 0);
    CHECK(record_write(&first, &once) && record_parse(buf_span(&once), &second, &e) == 0);
    CHECK(record_write(&second, &again) && first.options.count == second.options.count);
    CHECK_SAME(buf_span(&once), buf_span(&again));
}
