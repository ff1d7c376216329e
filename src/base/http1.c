#include "base/http1.h"

#include <ctype.h>

#define CHUNK_LINE_MAX (4 * KIB)

/* Only CRLF ends a line of a request. */
static int next_line(struct span *in, size_t max, bool is_request, struct span *line) {
    if (in->len == 0 || !memchr(in->ptr, '\n', MIN(in->len, max))) {
        return in->len < max ? -EAGAIN : -EMSGSIZE;
    }
    span_split(in, '\n', line);
    bool has_return = span_ends(*line, "\r");
    line->len -= has_return;
    return has_return || !is_request ? 0 : -EPROTO;
}

static bool is_token(struct span text) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if (!(isascii(c) && isalnum(c)) && (c == '\0' || !strchr("!#$%&'*+-.^_`|~", c))) {
            return false;
        }
    }
    return text.len > 0;
}

bool http1_is_field_value(struct span text) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if ((c < ' ' && c != '\t') || c == 0x7f) {
            return false;
        }
    }
    return true;
}

/* A folded line fails too, as does a space before the colon: neither starts with a token. */
static bool are_strict(struct span fields) {
    struct span line, name;

    while (next_line(&fields, fields.len, true, &line) == 0 && line.len > 0) {
        if (!memchr(line.ptr, ':', line.len) || !span_split(&line, ':', &name) || !is_token(name) ||
            !http1_is_field_value(line)) {
            return false;
        }
    }
    return true;
}

/* Their bytes are looked at only once all have come, so a head that trickles in costs little. */
static int take_fields(struct span *in, size_t max, bool is_request, struct span *out) {
    size_t room = is_request ? HTTP1_REQUEST_FIELDS_MAX : HTTP1_RESPONSE_FIELDS_MAX;
    struct span rest = *in, line;
    int r;

    while ((r = next_line(&rest, max - (in->len - rest.len), is_request, &line)) == 0 &&
           line.len > 0) {
        if (room-- == 0) {
            return -EMSGSIZE;
        }
    }
    if (r < 0) {
        return r;
    }
    struct span fields = span_head(*in, in->len - rest.len);
    if (is_request && !are_strict(fields)) {
        return -EPROTO;
    }
    *out = span_shift(in, fields.len);
    return 0;
}

static bool take_version(struct span *line, struct http1_head *head) {
    head->minor_version = span_skip(line, "HTTP/1.1");
    return head->minor_version == 1 || span_skip(line, "HTTP/1.0");
}

static bool parse_status_line(struct span line, struct http1_head *head) {
    uint64_t status;
    struct span digits;

    if (!take_version(&line, head) || !span_starts(line, " ")) {
        return false;
    }
    line = span_trim(line);
    if (!span_split(&line, ' ', &digits) || digits.len != 3 || !span_number(digits, 10, &status)) {
        return false;
    }
    head->status = (unsigned)status;
    return status >= 100;
}

static bool parse_request_line(struct span line, struct http1_head *head) {
    return span_split(&line, ' ', &head->method) && is_token(head->method) &&
           span_split(&line, ' ', &head->target) && head->target.len > 0 &&
           !memchr(head->target.ptr, '\t', head->target.len) &&
           http1_is_field_value(head->target) && take_version(&line, head) && line.len == 0;
}

static int take_head(struct span *in, bool is_request, struct http1_head *out) {
    struct http1_head head = {0};
    struct span rest = *in, line;

    int r = next_line(&rest, HTTP1_HEAD_MAX, is_request, &line);
    if (r < 0) {
        return r;
    }
    if (!(is_request ? parse_request_line(line, &head) : parse_status_line(line, &head))) {
        return -EPROTO;
    }
    r = take_fields(&rest, HTTP1_HEAD_MAX - (in->len - rest.len), is_request, &head.fields);
    if (r == 0) {
        *out = head;
        *in = rest;
    }
    return r;
}

int http1_parse_head(struct span *in, struct http1_head *out) {
    return take_head(in, false, out);
}

int http1_parse_request(struct span *in, struct http1_head *out, struct err *e) {
    int r = take_head(in, true, out);

    if (r == -EMSGSIZE) {
        return err_set(e, r, "the request's head is too large; the most is %zu KiB in %d fields",
                       HTTP1_HEAD_MAX / KIB, HTTP1_REQUEST_FIELDS_MAX);
    }
    if (r == -EPROTO) {
        return err_set(e, r,
                       "the request is malformed; send \"METHOD TARGET HTTP/1.1\", then lines of "
                       "\"Name: value\", each ending in CRLF and free of control characters");
    }
    return r;
}

void http1_skip_empty_lines(struct span *in) {
    while (span_skip(in, "\r\n")) {
    }
}

bool http1_split_url(struct span target, struct http1_url *out) {
    struct span scheme = {0};
    size_t len = 0;

    span_split(&target, ':', &scheme);
    bool is_https = span_is_nocase(scheme, "https");
    if (!(is_https || span_is_nocase(scheme, "http")) || !span_skip(&target, "//")) {
        return false;
    }
    while (len < target.len && target.ptr[len] != '/' && target.ptr[len] != '?') {
        len++;
    }
    *out = (struct http1_url){is_https, is_https ? 443 : 80, span_head(target, len),
                              span_after(target, len)};
    return len > 0;
}

bool http1_next_field(struct span *fields, struct http1_field *out) {
    struct span rest = *fields, line, name;

    if (!span_split(&rest, '\n', &line) || line.len == 0 || span_is(line, "\r")) {
        return false;
    }
    while (span_starts(rest, " ") || span_starts(rest, "\t")) {
        span_split(&rest, '\n', &line);
    }
    line = out->text = span_shift(fields, fields->len - rest.len);
    span_split(&line, ':', &name);
    out->name = span_trim(name);
    out->value = span_trim(line);
    return true;
}

static bool find_field(struct span *fields, const char *name, struct span *value) {
    for (struct http1_field field; http1_next_field(fields, &field);) {
        if (span_is_nocase(field.name, name)) {
            *value = field.value;
            return true;
        }
    }
    return false;
}

struct span http1_field(const struct http1_head *head, const char *name) {
    struct span fields = head->fields, value;

    return find_field(&fields, name, &value) ? value : span_of("");
}

size_t http1_count_fields(const struct http1_head *head, const char *name) {
    struct span fields = head->fields, value;
    size_t count = 0;

    while (find_field(&fields, name, &value)) {
        count++;
    }
    return count;
}

bool http1_list_next(struct http1_list *list, struct span *item) {
    do {
        while (span_split(&list->rest, ',', item)) {
            *item = span_trim(*item);
            if (item->len > 0) {
                return true;
            }
        }
    } while (find_field(&list->fields, list->name, &list->rest));
    return false;
}

static bool parse_length(struct span digits, unsigned base, uint64_t *out) {
    return span_number(digits, base, out) && *out <= INT64_MAX;
}

/* The same length may be given more than once. */
static int read_response_length(struct http1_body *body, const struct http1_head *head) {
    struct http1_list lengths = {.fields = head->fields, .name = "Content-Length"};
    uint64_t length;

    for (struct span item; http1_list_next(&lengths, &item);) {
        if (!parse_length(item, 10, &length) ||
            (body->state != HTTP1_UNTIL_CLOSE && length != body->left)) {
            return -EPROTO;
        }
        body->left = length;
        body->state = length > 0 ? HTTP1_COUNTED : HTTP1_DONE;
    }
    return 0;
}

int http1_body_init(struct http1_body *body, const struct http1_head *head) {
    struct http1_list codings = {.fields = head->fields, .name = "Transfer-Encoding"};

    *body = (struct http1_body){.state = HTTP1_DONE};
    if (head->status < 200 || head->status == 204 || head->status == 304) {
        return 0;
    }
    for (struct span item; http1_list_next(&codings, &item);) {
        if (span_is_nocase(item, "chunked")) {
            body->is_chunked = true;
        } else if (!span_is_nocase(item, "identity")) {
            body->is_chunked = false;
            body->is_coded = true;
        }
    }
    body->state = body->is_chunked ? HTTP1_CHUNK_SIZE : HTTP1_UNTIL_CLOSE;
    return body->is_chunked || body->is_coded ? 0 : read_response_length(body, head);
}

int http1_body_init_request(struct http1_body *body, const struct http1_head *head, struct err *e) {
    size_t codings = http1_count_fields(head, "Transfer-Encoding");
    size_t lengths = http1_count_fields(head, "Content-Length");
    uint64_t length = 0;

    if (codings + lengths > 1) {
        return err_set(e, -EPROTO,
                       "the request says more than once where it ends; "
                       "send one Content-Length or one Transfer-Encoding");
    }
    if (codings > 0 && (head->minor_version == 0 ||
                        !span_is_nocase(http1_field(head, "Transfer-Encoding"), "chunked"))) {
        return err_set(e, -EPROTO, "a request's Transfer-Encoding must be chunked, in HTTP/1.1");
    }
    if (lengths > 0 && !parse_length(http1_field(head, "Content-Length"), 10, &length)) {
        return err_set(e, -EPROTO, "a request's Content-Length must be a plain number");
    }
    *body = (struct http1_body){
        .state = length > 0 ? HTTP1_COUNTED : HTTP1_DONE, .is_request = true, .left = length};
    if (codings > 0) {
        body->state = HTTP1_CHUNK_SIZE;
        body->is_chunked = true;
    }
    return 0;
}

static int take_chunk_line(struct http1_body *body, struct span *in) {
    struct span line, size;

    int r = next_line(in, CHUNK_LINE_MAX, body->is_request, &line);
    if (r < 0) {
        return r;
    }
    if (body->state == HTTP1_CHUNK_END) {
        body->state = HTTP1_CHUNK_SIZE;
        return line.len == 0 ? 0 : -EPROTO;
    }
    if ((body->is_request && !http1_is_field_value(line)) || !span_split(&line, ';', &size) ||
        !parse_length(body->is_request ? size : span_trim(size), 16, &body->chunk_size)) {
        return -EPROTO;
    }
    body->left = body->chunk_size;
    body->state = body->left > 0 ? HTTP1_CHUNK_DATA : HTTP1_TRAILER;
    return 0;
}

int http1_body_next(struct http1_body *body, struct span *in, struct span *out) {
    while (body->state == HTTP1_CHUNK_SIZE || body->state == HTTP1_CHUNK_END) {
        int r = take_chunk_line(body, in);
        if (r < 0) {
            return r;
        }
    }
    if (body->state == HTTP1_TRAILER) {
        int r = take_fields(in, HTTP1_HEAD_MAX, body->is_request, &body->trailer);
        if (r < 0) {
            return r;
        }
        body->state = HTTP1_DONE;
    }
    if (body->state == HTTP1_DONE) {
        return 0;
    }
    if (in->len == 0) {
        return -EAGAIN;
    }
    if (body->state == HTTP1_UNTIL_CLOSE) {
        *out = span_shift(in, in->len);
        return 1;
    }
    *out = span_shift(in, MIN(body->left, in->len));
    body->left -= out->len;
    if (body->left == 0) {
        body->state = body->state == HTTP1_COUNTED ? HTTP1_DONE : HTTP1_CHUNK_END;
    }
    return 1;
}
