#include "model/openai_reply.h"

static void add_reasoning(struct assembly *assembly, const json_t *delta) {
    const char *name =
        json_get_span(delta, "reasoning_content").len > 0 ? "reasoning_content" : "reasoning";
    struct span text = json_get_span(delta, name);

    if (text.len > 0 && !json_object_get(assembly->echo, "reasoning_as")) {
        json_object_set_new(assembly->echo, "reasoning_as", json_string(name));
    }
    assembly_add_reasoning(assembly, text);
}

static bool agree(const json_t *a, const json_t *b, const char *key) {
    const json_t *one = json_object_get(a, key), *other = json_object_get(b, key);

    return one == other || json_equal(one, other);
}

/* OpenRouter streams a detail's text in pieces, and then its signature, which fits the whole. */
static void add_detail(struct assembly *assembly, json_t *piece) {
    struct span type = json_get_span(piece, "type");
    const char *growing = span_is(type, "reasoning.text")      ? "text"
                          : span_is(type, "reasoning.summary") ? "summary"
                                                               : NULL;
    json_t *last = assembly->block, *value;
    const char *key;

    if (!growing || !agree(last, piece, "type") || !agree(last, piece, "index") ||
        json_get_span(last, "signature").len > 0) {
        assembly->block = assembly_keep(assembly, piece);
        json_array_append_new(assembly_echo_list(assembly, "reasoning_details"), assembly->block);
        return;
    }
    json_object_foreach(piece, key, value) {
        if (strcmp(key, growing) == 0) {
            assembly_extend(assembly, last, growing, json_get_span(piece, key));
        } else if (!json_is_null(value) && !agree(last, piece, key)) {
            json_object_set_new(last, key, assembly_keep(assembly, value));
        }
    }
}

/* Mistral sends a list of parts, with thinking among them. */
static void add_content(struct assembly *assembly, const json_t *delta) {
    const json_t *parts = json_object_get(delta, "content");
    struct span text = json_get_span(delta, "content");

    assembly_add_text(assembly, text.len > 0 ? text : json_get_span(delta, "refusal"));
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *thoughts = json_object_get(json_array_get(parts, i), "thinking");
        for (size_t j = 0; j < json_array_size(thoughts); j++) {
            assembly_add_reasoning(assembly, json_get_span(json_array_get(thoughts, j), "text"));
        }
        assembly_add_text(assembly, json_get_span(json_array_get(parts, i), "text"));
    }
}

static void add_call(struct assembly *assembly, const json_t *piece) {
    const json_t *function = json_object_get(piece, "function");
    const json_t *index = json_object_get(piece, "index");

    assembly_add_call(
        assembly, &(struct call_piece){json_is_integer(index) ? json_integer_value(index) : -1,
                                       json_get_text(piece, "id"), json_get_text(function, "name"),
                                       json_object_get(function, "arguments"),
                                       json_object_get(piece, "extra_content")});
}

static void add_delta(struct assembly *assembly, const json_t *delta) {
    const json_t *calls = json_object_get(delta, "tool_calls");
    const json_t *details = json_object_get(delta, "reasoning_details");
    const json_t *extra = json_object_get(delta, "extra_content");

    add_reasoning(assembly, delta);
    add_content(assembly, delta);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        add_call(assembly, json_array_get(calls, i));
    }
    for (size_t i = 0; i < json_array_size(details); i++) {
        add_detail(assembly, json_array_get(details, i));
    }
    if (json_is_object(extra)) {
        json_object_set_new(assembly->echo, "extra_content", assembly_keep(assembly, extra));
    }
}

static void add_usage(struct usage *usage, const json_t *given) {
    const json_t *details = json_object_get(given, "prompt_tokens_details");

    if (json_object_size(given) > 0) {
        usage->request_tokens = json_get_count(given, "prompt_tokens");
        usage->response_tokens = json_get_count(given, "completion_tokens");
        usage->cached_tokens = MAX(json_get_count(details, "cached_tokens"),
                                   json_get_count(given, "prompt_cache_hit_tokens"));
    }
}

enum reading openai_read(struct assembly *assembly, const json_t *chunk) {
    const json_t *choices = json_object_get(chunk, "choices"), *choice = json_array_get(choices, 0);
    const json_t *delta = json_object_get(choice, "delta");
    struct span reason = json_get_span(choice, "finish_reason");

    if (span_is(json_get_span(chunk, "object"), "error") || span_is(reason, "error") ||
        span_is(reason, "insufficient_system_resource")) {
        return READING_ERROR;
    }
    add_delta(assembly, json_is_object(delta) ? delta : json_object_get(choice, "message"));
    add_usage(&assembly->usage, json_object_get(chunk, "usage"));
    if (reason.len > 0 && assembly->ending <= ENDING_WHOLE) {
        assembly->ending = span_is(reason, "length")           ? ENDING_CAP
                           : span_is(reason, "content_filter") ? ENDING_FILTERED
                                                               : ENDING_WHOLE;
    }
    return choices ? READING_MORE : READING_FOREIGN;
}
