/* The Chat Completions API, which nearly every model server speaks. */
#include "config/option.h"
#include "core/mem.h"
#include "model/openai_reply.h"

/* What Gemini takes in place of a signature, on a call that it did not make. */
#define NO_SIGNATURE "skip_thought_signature_validator"

static void add_headers(struct strv *headers, const char *key) {
    if (key) {
        strv_push(headers, xasprintf("Authorization: Bearer %s", key));
    }
}

static json_t *render_head(const struct dialect *dialect, const struct model_request *request) {
    json_t *head = json_pack("{s:o, s:b}", "model", json_text_of(dialect->model), "stream", true);
    json_t *tools = json_array_size(request->tools) > 0 ? json_array() : NULL;

    if (!(dialect->conceded & CONCEDE_USAGE)) {
        json_object_set_new(head, "stream_options", json_pack("{s:b}", "include_usage", true));
    }
    if (dialect->temperature >= 0 && !(dialect->conceded & CONCEDE_TEMPERATURE)) {
        json_object_set_new(head, "temperature", json_real(dialect->temperature));
    }
    if (dialect->effort && !(dialect->conceded & CONCEDE_EFFORT)) {
        json_object_set_new(head, "reasoning_effort", json_string(dialect->effort));
    }
    for (size_t i = 0; i < json_array_size(request->tools); i++) {
        json_array_append_new(tools, json_pack("{s:s, s:O}", "type", "function", "function",
                                               json_array_get(request->tools, i)));
    }
    json_object_set_new(head, "tools", tools);
    return head;
}

/* Ollama ignores the new name, and OpenAI's reasoning models refuse the old. */
static json_t *render_tail(const struct dialect *dialect, uint64_t cap) {
    const char *name =
        dialect->conceded & CONCEDE_CAP_NAME ? "max_completion_tokens" : "max_tokens";

    return cap > 0 && !(dialect->conceded & CONCEDE_CAP) ? json_pack("{s:I}", name, (json_int_t)cap)
                                                         : json_object();
}

static json_t *render_call(const struct tool_call *call) {
    SCOPED(buf) struct buf arguments = BUF_INIT(SIZE_MAX / 2); /* they have had their limit */

    json_write(&arguments, call->arguments);
    return json_pack("{s:o, s:s, s:{s:o, s:o}}", "id", json_text_of(call->id), "type", "function",
                     "function", "name", json_text_of(call->name), "arguments",
                     json_text(buf_span(&arguments)));
}

static json_t *render_calls(const struct dialect *dialect, const struct message *message) {
    const json_t *extras = json_object_get(dialect_echo(dialect, message), "calls");
    json_t *calls = message->call_count > 0 ? json_array() : NULL;

    for (size_t i = 0; i < message->call_count; i++) {
        json_array_append_new(calls, render_call(&message->calls[i]));
    }
    for (size_t i = 0; i < json_array_size(extras); i++) {
        const json_t *each = json_array_get(extras, i);
        json_object_set(json_array_get(calls, json_get_count(each, "at")), "extra_content",
                        json_object_get(each, "extra"));
    }
    if (!extras && dialect->conceded & CONCEDE_SIGNATURE_ALWAYS) {
        json_object_set_new(json_array_get(calls, 0), "extra_content",
                            json_pack("{s:{s:s}}", "google", "thought_signature", NO_SIGNATURE));
    }
    return calls;
}

static json_t *render_assistant(const struct dialect *dialect, const struct message *message) {
    const json_t *echo = dialect_echo(dialect, message);
    struct span name = json_get_span(echo, "reasoning_as");
    json_t *out =
        json_pack("{s:s, s:o, s:o*, s:O*, s:O*}", "role", "assistant", "content",
                  json_text_of(message->text), "tool_calls", render_calls(dialect, message),
                  "reasoning_details", json_object_get(echo, "reasoning_details"), "extra_content",
                  json_object_get(echo, "extra_content"));

    if (dialect->conceded & CONCEDE_REASONING_ALWAYS) {
        json_object_set_new(out, "reasoning_content",
                            json_text_of(message->reasoning ? message->reasoning : " "));
    } else if (message->reasoning && span_starts(name, "reasoning")) {
        json_object_set_new(out, name.ptr, json_text_of(message->reasoning));
    }
    return out;
}

static json_t *text_part(const char *text) {
    return json_pack("{s:s, s:o}", "type", "text", "text", json_text_of(text));
}

static void add_image_parts(json_t *parts, const json_t *images) {
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        json_array_append_new(parts,
                              json_pack("{s:s, s:{s:s+++}}", "type", "image_url", "image_url",
                                        "url", "data:", json_get_text(image, "media_type"),
                                        ";base64,", json_get_text(image, "data")));
    }
}

/* A tool's message can hold text alone, so its images are added to `shown`. */
static json_t *render_other(const struct dialect *dialect, const struct message *message,
                            json_t *shown) {
    const char *note;
    const json_t *images = dialect_images(dialect, message, &note);
    SCOPED(mem) char *noted = note ? xasprintf("%s\n%s", message->text, note) : NULL;
    json_t *content = NULL;

    if (images && message->role == ROLE_TOOL) {
        SCOPED(mem) char *caption = xasprintf("The image from call %s:", message->call_id);
        json_array_append_new(shown, text_part(caption));
        add_image_parts(shown, images);
    } else if (images) {
        content = *message->text ? json_pack("[o]", text_part(message->text)) : json_array();
        add_image_parts(content, images);
    }
    return json_pack("{s:s, s:o, s:o*}", "role", role_name(message->role), "content",
                     content ? content : json_text_of(noted ? noted : message->text),
                     "tool_call_id", message->call_id ? json_text_of(message->call_id) : NULL);
}

static json_t *render_turn(const struct dialect *dialect, const struct turn *turn) {
    json_t *out = json_array();
    SCOPED(json) json_t *shown = json_array();

    for (size_t i = 0; i < turn->count; i++) {
        const struct message *message = &turn->messages[i];
        json_array_append_new(out, message->role == ROLE_ASSISTANT
                                       ? render_assistant(dialect, message)
                                       : render_other(dialect, message, shown));
    }
    /* Strict chat templates want the assistant to speak between a result and the user. */
    if (json_array_size(shown) > 0) {
        json_array_append_new(out, json_pack("{s:s, s:s}", "role", "assistant", "content",
                                             "I will look at the image next."));
        json_array_append_new(out, json_pack("{s:s, s:O}", "role", "user", "content", shown));
    }
    return out;
}

const struct provider provider_openai = {
    .name = "openai",
    .title = "OpenAI",
    .url = "https://api.openai.com/v1",
    .url_variable = "OPENAI_BASE_URL",
    .key_offset = offsetof(struct settings, openai_api_key),
    .default_model = "gpt-5-mini",
    .model_prefix = "gpt",
    .key_advice = "Set HUTCH_API_KEY to the server's key",
    .path = "/chat/completions",
    .own_listing = "/models",
    .add_headers = add_headers,
    .render_head = render_head,
    .render_tail = render_tail,
    .render_turn = render_turn,
    .read = openai_read,
};
