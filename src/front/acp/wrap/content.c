/*
 * Content from a wrapped agent. What an editor would open, fetch, apply or attach to is passed on
 * only if it stays within what the sandbox has; the rest is shown as text.
 */
#include "core/mem.h"
#include "front/acp/link.h"
#include "front/acp/wrap/sieve.h"
#include "front/acp/wrap/terminals.h"

/* A few bytes that name a terminal come to many. */
#define TERMINALS_SHOWN_MAX 8

static json_t *take_uri(struct sieve *sieve, const void *detail, json_t *value) {
    SCOPED(json) json_t *text = sieve_text(sieve, detail, value);
    SCOPED(mem)
    char *uri = text ? places_uri_out(sieve->places, span_of(json_string_value(text))) : NULL;

    return uri ? json_string(uri) : NULL;
}

/* clang-format off */
static const struct field text_block[] = {{"text", sieve_text, FIELD_REQUIRED}, {0}};

/* An SVG can name other files, and hosts. */
static const struct field image_block[] = {
    {"data", sieve_text, FIELD_REQUIRED},
    {"mimeType", sieve_word, FIELD_REQUIRED, "image/png,image/jpeg,image/gif,image/webp"},
    {0}};

static const struct field audio_block[] = {
    {"data", sieve_text, FIELD_REQUIRED},
    {"mimeType", sieve_word, FIELD_REQUIRED, "audio/wav,audio/mpeg,audio/mp3,audio/ogg,audio/flac"},
    {0}};

static const struct field link_block[] = {
    {"uri", take_uri, FIELD_REQUIRED},
    {"name", sieve_text, FIELD_REQUIRED},
    {"title", sieve_text},
    {"description", sieve_text},
    {"mimeType", sieve_text},
    {"size", sieve_count},
    {0}};

static const struct field resource[] = {
    {"uri", take_uri, FIELD_REQUIRED},
    {"text", sieve_text, FIELD_REQUIRED},
    {"mimeType", sieve_text},
    {0}};

static const struct field resource_block[] = {
    {"resource", sieve_object, FIELD_REQUIRED, resource},
    {0}};

static const struct variant blocks[] = {
    {"text", text_block},
    {"image", image_block},
    {"audio", audio_block},
    {"resource_link", link_block},
    {"resource", resource_block},
    {0}};

static const struct field plain_item[] = {{"content", sieve_block, FIELD_REQUIRED}, {0}};

static const struct field diff_item[] = {
    {"path", sieve_path, FIELD_REQUIRED},
    {"oldText", sieve_text},
    {"newText", sieve_text, FIELD_REQUIRED},
    {0}};

static const struct variant items[] = {{"content", plain_item}, {"diff", diff_item}, {0}};
/* clang-format on */

/* Fenced, or a name could be Markdown for the very link that it replaces. */
static json_t *as_text(struct span name, struct span text) {
    SCOPED(buf) struct buf shown = BUF_INIT(name.len + text.len + 2);
    SCOPED(buf) struct buf fenced = BUF_INIT(ENDPOINT_LINE_MAX);

    buf_add(&shown, name);
    buf_add_text(&shown, text.len > 0 ? "\n\n" : "");
    buf_add(&shown, text);
    buf_add_char(&fenced, '\n');
    link_add_fenced(&fenced, "", buf_span(&shown));
    return link_text(fenced.overflowed ? span_of("(too long to show)") : buf_span(&fenced));
}

json_t *sieve_block(struct sieve *sieve, const void *detail, json_t *value) {
    json_t *block = sieve_variant(sieve, "type", blocks, value);
    const json_t *embedded = json_object_get(value, "resource");
    const json_t *source = embedded ? embedded : value;
    struct span name = json_get_span(source, json_object_get(source, "uri") ? "uri" : "mimeType");

    (void)detail;
    return block || name.len == 0 ? block : as_text(name, json_get_span(source, "text"));
}

static json_t *show_terminal(struct sieve *sieve, const json_t *item) {
    const struct wrap_terminal *terminal =
        sieve->terminals ? wrap_terminals_find(sieve->terminals, item) : NULL;
    SCOPED(buf) struct buf text = BUF_INIT(2 * TERMINAL_SHOWN_MAX);

    if (!terminal || sieve->terminals_shown++ >= TERMINALS_SHOWN_MAX) {
        return link_verbatim(span_of("(a terminal whose output is not known)"));
    }
    wrap_terminal_show(terminal, &text);
    return link_verbatim(buf_span(&text));
}

/* Some editors apply a diff themselves, once the user has agreed to it. */
json_t *sieve_call_content(struct sieve *sieve, const void *detail, json_t *value) {
    struct span type = json_get_span(value, "type");

    (void)detail;
    if (span_is(type, "terminal")) {
        return show_terminal(sieve, value);
    }
    SCOPED(json) json_t *item = sieve_variant(sieve, "type", items, value);
    if (!span_is(type, "diff") ||
        (item && !places_is_guarded(sieve->places, json_get_text(item, "path")))) {
        return json_take(&item);
    }
    return json_pack("{s:s, s:o}", "type", "content", "content",
                     as_text(json_get_span(value, "path"), json_get_span(value, "newText")));
}
