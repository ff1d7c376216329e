/* Anthropic's Messages API. */
#include <ctype.h>

#include "config/option.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "model/anthropic_reply.h"
#include "model/phrase.h"

#define DEFAULT_CAP 32000
#define CAUTIOUS_CAP 4096 /* what every model takes */
#define BUDGET_MIN 1024

/* The end of the last turn is marked for the cache, and so is that of the user's turn before it:
 * the server looks back only 20 blocks for what it has kept. */
#define MARKED_TURNS 3

static const struct {
    const char *name, *effort;
    uint64_t budget;
} levels[] = {
    {"minimal", "low", 1024}, {"low", "low", 2048},      {"medium", "medium", 8192},
    {"high", "high", 16000},  {"xhigh", "xhigh", 24000}, {"max", "max", 64000},
};

static void add_headers(struct strv *headers, const char *key) {
    strv_add(headers, "anthropic-version: 2023-06-01");
    if (key) {
        strv_push(headers, xasprintf("x-api-key: %s", key));
    }
}

/* A block of nothing but white space is refused. */
static void add_text(json_t *blocks, struct span text) {
    if (span_trim(text).len > 0) {
        json_array_append_new(blocks,
                              json_pack("{s:s, s:o}", "type", "text", "text", json_text(text)));
    }
}

static void mark_for_cache(const struct dialect *dialect, json_t *blocks) {
    if (!(dialect->conceded & CONCEDE_CACHING)) {
        json_object_set_new(json_array_get(blocks, json_array_size(blocks) - 1), "cache_control",
                            json_pack("{s:s}", "type", "ephemeral"));
    }
}

static const char *effort_of(const struct dialect *dialect) {
    return dialect->conceded & CONCEDE_EFFORT ? NULL : dialect->effort;
}

static json_t *render_head(const struct dialect *dialect, const struct model_request *request) {
    json_t *head = json_pack("{s:o, s:b}", "model", json_text_of(dialect->model), "stream", true);
    json_t *tools = json_array_size(request->tools) > 0 ? json_array() : NULL;
    SCOPED(json) json_t *prompt = json_array();
    bool thinks = effort_of(dialect) && strcmp(dialect->effort, "none") != 0;

    if (dialect->temperature >= 0 && !thinks && !(dialect->conceded & CONCEDE_TEMPERATURE)) {
        json_object_set_new(head, "temperature", json_real(dialect->temperature));
    }
    for (size_t i = 0; i < json_array_size(request->tools); i++) {
        const json_t *tool = json_array_get(request->tools, i);
        json_array_append_new(tools,
                              json_pack("{s:O, s:O*, s:O}", "name", json_object_get(tool, "name"),
                                        "description", json_object_get(tool, "description"),
                                        "input_schema", json_object_get(tool, "parameters")));
    }
    json_object_set_new(head, "tools", tools);
    for (size_t i = 0; i < request->message_count; i++) {
        if (request->messages[i].role == ROLE_SYSTEM) {
            add_text(prompt, span_of(request->messages[i].text));
        }
    }
    if (json_array_size(prompt) > 0) {
        mark_for_cache(dialect, prompt);
        json_object_set(head, "system", prompt);
    }
    return head;
}

/* Claude 4.6 and later take an effort. Earlier ones, and most other servers, take a budget. */
static bool takes_effort(const struct dialect *dialect) {
    bool is_recent = strstr(dialect->model, "claude") &&
                     !phrase_any(dialect->model, PHRASES("-3-", "-4-0", "-4-1", "-4-5", "-4-2025"));

    return dialect->conceded & CONCEDE_THINKING_KIND ? !is_recent : is_recent;
}

static json_t *render_tail(const struct dialect *dialect, uint64_t cap) {
    const char *effort = effort_of(dialect);
    size_t i = 0;

    cap = dialect->conceded & CONCEDE_CAP ? MIN(cap, CAUTIOUS_CAP) : cap;
    json_t *tail = json_pack("{s:I}", "max_tokens", (json_int_t)cap);
    while (effort && i < COUNT(levels) && strcmp(levels[i].name, effort) != 0) {
        i++;
    }
    if (!effort) {
        return tail;
    }
    if (i == COUNT(levels)) {
        json_object_set_new(tail, "thinking", json_pack("{s:s}", "type", "disabled"));
    } else if (takes_effort(dialect)) {
        json_object_set_new(tail, "thinking",
                            json_pack("{s:s, s:s}", "type", "adaptive", "display", "summarized"));
        json_object_set_new(tail, "output_config", json_pack("{s:s}", "effort", levels[i].effort));
    } else if (cap * 3 / 4 >= BUDGET_MIN) {
        json_object_set_new(tail, "thinking",
                            json_pack("{s:s, s:I}", "type", "enabled", "budget_tokens",
                                      (json_int_t)MIN(levels[i].budget, cap * 3 / 4)));
    }
    return tail;
}

/* Another server's id may hold characters that this one refuses. */
static json_t *render_id(const char *id) {
    SCOPED(buf) struct buf safe = BUF_INIT(3 * strlen(id));

    for (const unsigned char *c = (const unsigned char *)id; *c; c++) {
        buf_printf(&safe, isalnum(*c) || *c == '_' || *c == '-' ? "%c" : "-%02x", *c);
    }
    return json_text(buf_span(&safe));
}

static void add_call(json_t *blocks, const struct tool_call *call) {
    json_array_append_new(blocks, json_pack("{s:s, s:o, s:o, s:O}", "type", "tool_use", "id",
                                            render_id(call->id), "name", json_text_of(call->name),
                                            "input", call->arguments));
}

/* Where the text that starts at the echo's place `i` ends. */
static size_t text_end(const json_t *places, size_t i) {
    while (++i < json_array_size(places)) {
        if (json_object_get(json_array_get(places, i), "at")) {
            return json_get_count(json_array_get(places, i), "at");
        }
    }
    return SIZE_MAX;
}

/* Text and calls come from the message, where they may have been repaired or edited since. */
static void add_assistant(json_t *blocks, const struct dialect *dialect,
                          const struct message *message) {
    const json_t *places = json_object_get(dialect_echo(dialect, message), "blocks");
    struct span text = span_of(message->text);
    size_t text_used = 0, calls_used = 0;

    for (size_t i = 0; i < json_array_size(places); i++) {
        json_t *place = json_array_get(places, i);
        struct span type = json_get_span(place, "type");
        if (span_is(type, "text")) {
            struct span upto = utf8_head(text, MAX(text_used, text_end(places, i)));
            add_text(blocks, span_after(upto, text_used));
            text_used = upto.len;
        } else if (!span_is(type, "tool_use")) {
            json_array_append(blocks, place);
        } else if (calls_used < message->call_count) {
            add_call(blocks, &message->calls[calls_used++]);
        }
    }
    add_text(blocks, span_after(text, text_used));
    while (calls_used < message->call_count) {
        add_call(blocks, &message->calls[calls_used++]);
    }
}

static void add_content(json_t *blocks, const struct dialect *dialect,
                        const struct message *message) {
    const char *note;
    const json_t *images = dialect_images(dialect, message, &note);

    add_text(blocks, span_of(message->text));
    add_text(blocks, span_of(note ? note : ""));
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        json_array_append_new(blocks, json_pack("{s:s, s:{s:s, s:O, s:O}}", "type", "image",
                                                "source", "type", "base64", "media_type",
                                                json_object_get(image, "media_type"), "data",
                                                json_object_get(image, "data")));
    }
}

static void add_result(json_t *blocks, const struct dialect *dialect,
                       const struct message *message) {
    json_t *content = message->images ? json_array() : json_text_of(message->text);

    if (message->images) {
        add_content(content, dialect, message);
    }
    json_array_append_new(blocks,
                          json_pack("{s:s, s:o, s:o, s:o*}", "type", "tool_result", "tool_use_id",
                                    render_id(message->call_id), "content", content, "is_error",
                                    message->is_error ? json_true() : NULL));
}

static json_t *render_turn(const struct dialect *dialect, const struct turn *turn) {
    bool is_assistants = turn->messages->role == ROLE_ASSISTANT;
    json_t *blocks = json_array();

    for (size_t i = 0; i < turn->count; i++) {
        const struct message *message = &turn->messages[i];
        if (message->role == ROLE_ASSISTANT) {
            add_assistant(blocks, dialect, message);
        } else if (message->role == ROLE_TOOL) {
            add_result(blocks, dialect, message);
        } else if (message->role == ROLE_USER) {
            add_content(blocks, dialect, message);
        }
    }
    if (json_array_size(blocks) == 0) {
        add_text(blocks, span_of("(empty)"));
    }
    if (!is_assistants && turn->age < MARKED_TURNS) {
        mark_for_cache(dialect, blocks);
    }
    return json_pack("[{s:s, s:o}]", "role", is_assistants ? "assistant" : "user", "content",
                     blocks);
}

const struct provider provider_anthropic = {
    .name = "anthropic",
    .title = "Anthropic",
    .url = "https://api.anthropic.com/v1",
    .url_variable = "ANTHROPIC_BASE_URL",
    .key_offset = offsetof(struct settings, anthropic_api_key),
    .default_model = "claude-sonnet-5",
    .model_prefix = "claude",
    .key_advice = "Set HUTCH_API_KEY to the server's key. ANTHROPIC_API_KEY goes only to "
                  "ANTHROPIC_BASE_URL, or else to Anthropic",
    .path = "/messages",
    .own_listing = "/models?limit=1000",
    .adds_version = true,
    .default_cap = DEFAULT_CAP,
    .fresh_turns = MARKED_TURNS,
    .add_headers = add_headers,
    .render_head = render_head,
    .render_tail = render_tail,
    .render_turn = render_turn,
    .read = anthropic_read,
};
