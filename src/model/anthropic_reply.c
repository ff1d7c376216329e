#include "model/anthropic_reply.h"

static bool is_type(const json_t *value, const char *type) {
    return span_is(json_get_span(value, "type"), type);
}

static void add_place(struct assembly *assembly, json_t *place) {
    assembly->bytes += sizeof "{\"type\":\"tool_use\"}";
    json_array_append_new(assembly_echo_list(assembly, "blocks"), place);
}

static void start_block(struct assembly *assembly, const json_t *block, json_int_t index) {
    const json_t *input = json_object_get(block, "input");

    if (is_type(block, "text")) {
        add_place(assembly,
                  json_pack("{s:s, s:I}", "type", "text", "at", (json_int_t)assembly->text.len));
        assembly_add_text(assembly, json_get_span(block, "text"));
    } else if (is_type(block, "tool_use")) {
        add_place(assembly, json_pack("{s:s}", "type", "tool_use"));
        assembly_add_call(assembly, &(struct call_piece){index, json_get_text(block, "id"),
                                                         json_get_text(block, "name"),
                                                         json_object_size(input) ? input : NULL});
    } else if (is_type(block, "thinking") || is_type(block, "redacted_thinking")) {
        assembly->block = assembly_keep(assembly, block);
        add_place(assembly, assembly->block);
        assembly_add_reasoning(assembly, json_get_span(block, "thinking"));
    }
}

static void add_delta(struct assembly *assembly, const json_t *delta, json_int_t index) {
    if (is_type(delta, "text_delta")) {
        assembly_add_text(assembly, json_get_span(delta, "text"));
    } else if (is_type(delta, "input_json_delta")) {
        assembly_add_call(
            assembly, &(struct call_piece){index, "", "", json_object_get(delta, "partial_json")});
    } else if (is_type(delta, "thinking_delta") && assembly->block) {
        assembly_add_reasoning(assembly, json_get_span(delta, "thinking"));
        assembly_extend(assembly, assembly->block, "thinking", json_get_span(delta, "thinking"));
    } else if (is_type(delta, "signature_delta") && assembly->block) {
        assembly_extend(assembly, assembly->block, "signature", json_get_span(delta, "signature"));
    }
}

/* Each count is a running total, and may be left out. The input comes in three parts. */
static void add_usage(struct usage *usage, const json_t *given) {
    uint64_t cached = json_get_count(given, "cache_read_input_tokens");
    uint64_t input = json_get_count(given, "input_tokens") + cached +
                     json_get_count(given, "cache_creation_input_tokens");

    usage->request_tokens = MAX(usage->request_tokens, input);
    usage->cached_tokens = MAX(usage->cached_tokens, cached);
    usage->response_tokens = MAX(usage->response_tokens, json_get_count(given, "output_tokens"));
}

static void add_stop(struct assembly *assembly, const json_t *holder) {
    struct span reason = json_get_span(holder, "stop_reason");

    if (reason.len == 0) {
        return;
    }
    assembly->ending = span_is(reason, "max_tokens")                      ? ENDING_CAP
                       : span_is(reason, "model_context_window_exceeded") ? ENDING_WINDOW
                       : span_is(reason, "refusal")                       ? ENDING_FILTERED
                                                                          : ENDING_WHOLE;
    if (!assembly->block) {
        json_object_del(assembly->echo, "blocks"); /* with no thinking, their order is no matter */
    }
}

static void add_message(struct assembly *assembly, const json_t *message) {
    const json_t *blocks = json_object_get(message, "content");

    for (size_t i = 0; i < json_array_size(blocks); i++) {
        start_block(assembly, json_array_get(blocks, i), (json_int_t)i);
    }
    add_usage(&assembly->usage, json_object_get(message, "usage"));
    add_stop(assembly, message);
}

enum reading anthropic_read(struct assembly *assembly, const json_t *event) {
    json_int_t index = (json_int_t)json_get_count(event, "index");

    if (is_type(event, "message")) {
        add_message(assembly, event);
    } else if (is_type(event, "message_start")) {
        add_message(assembly, json_object_get(event, "message"));
    } else if (is_type(event, "content_block_start")) {
        start_block(assembly, json_object_get(event, "content_block"), index);
    } else if (is_type(event, "content_block_delta")) {
        add_delta(assembly, json_object_get(event, "delta"), index);
    } else if (is_type(event, "message_delta")) {
        add_usage(&assembly->usage, json_object_get(event, "usage"));
        add_stop(assembly, json_object_get(event, "delta"));
    } else {
        return is_type(event, "message_stop") ? READING_LAST
               : is_type(event, "error")      ? READING_ERROR
                                              : READING_FOREIGN;
    }
    return READING_MORE;
}
