#include "gate/secret_spelling.h"

#include "base/base64.h"

#define GROWTH_MAX 6 /* \u0026 */
#define BASE64_MIN 6 /* fewer digits than this say little, and are found everywhere */

/* What every encoder of URLs escapes. They differ on the rest. */
#define URL_UNSAFE " \"#$%&+,:;<=>?@[\\]^`{|}"

static const struct escaping {
    const char *in_hex, *prefix; /* these are written as the prefix and two digits */
    const char *backslashed;
    bool lower_case, space_as_plus;
} escapings[] = {
    {URL_UNSAFE "/!'()*", "%", "", false, false}, /* RFC 3986 */
    {URL_UNSAFE "/!'()*", "%", "", true, false},
    {URL_UNSAFE "/!'()*", "%", "", false, true}, /* forms */
    {URL_UNSAFE "!'()*", "%", "", false, false}, /* Python's quote() */
    {URL_UNSAFE "/", "%", "", false, false},     /* JavaScript's encodeURIComponent() */
    {"", "", "\"\\", false, false},              /* JSON */
    {"", "", "\"\\/", false, false},             /* PHP's */
    {"<>&", "\\u00", "\"\\", true, false},       /* Go's */
    {"<>&='", "\\u00", "\"\\", true, false},     /* Gson's */
};

static void add_escaped(struct matcher *matcher, struct span value, const struct escaping *how) {
    SCOPED(buf) struct buf text = BUF_INIT(value.len * GROWTH_MAX);

    for (size_t i = 0; i < value.len; i++) {
        char c = value.ptr[i];

        if (c == ' ' && how->space_as_plus) {
            buf_add_char(&text, '+');
        } else if (strchr(how->in_hex, c)) {
            buf_printf(&text, how->lower_case ? "%s%02x" : "%s%02X", how->prefix, (unsigned char)c);
        } else if (strchr(how->backslashed, c)) {
            buf_printf(&text, "\\%c", c);
        } else {
            buf_add_char(&text, c);
        }
    }
    matcher_add(matcher, buf_span(&text));
}

/* Adds the digits that stand for `value` when it comes between `before` and `after`. The first and
 * the last may also hold bits of a neighbour, so there is a text with those two and one without. */
static void add_base64(struct matcher *matcher, const char *before, struct span value,
                       const char *after) {
    size_t first_bit = strlen(before) * 8, end_bit = first_bit + value.len * 8;
    SCOPED(buf) struct buf plain = BUF_INIT(strlen(before) + value.len + strlen(after));
    SCOPED(buf) struct buf digits = BUF_INIT(plain.max * 2 + 4);

    buf_printf(&plain, "%s%.*s%s", before, SPAN_ARG(value), after);
    base64_add(&digits, buf_span(&plain));

    struct span all = buf_span(&digits);
    struct span inner = span_after(span_head(all, end_bit / 6), (first_bit + 5) / 6);
    struct span outer = span_after(span_head(all, (end_bit + 5) / 6), first_bit / 6);
    if (inner.len >= BASE64_MIN) {
        matcher_add(matcher, inner);
    }
    if (outer.len >= BASE64_MIN) {
        matcher_add(matcher, outer);
    }
}

void spelling_add_all(struct matcher *matcher, struct span value) {
    /* A server drops the white space around the value of a field. */
    struct span trimmed = span_trim(value);

    matcher_add(matcher, trimmed);
    for (size_t i = 0; i < COUNT(escapings); i++) {
        add_escaped(matcher, trimmed, &escapings[i]);
    }

    /* In Basic credentials: as the user, and as the password after a user of any length. */
    add_base64(matcher, "", value, ":");
    add_base64(matcher, ":", value, "");
    add_base64(matcher, "u:", value, "");
    add_base64(matcher, "us:", value, "");
}
