#include "model/overflow.h"

#include "model/phrase.h"

#define WINDOW_MIN 256
#define USEFUL_ROOM_MIN 512
#define BYTES_PER_TOKEN 4

/* No server that trims has a smaller window, so a count far below this means something else. */
#define TRIMMED_WINDOW_MIN 2048

/* clang-format off */
static const char *const signs[] = {
    /* OpenAI */
    "context_length_exceeded", "exceeds the context window",
    /* vLLM, DeepSeek, OpenRouter */
    "maximum context length", "maximum model length", "context length is only",
    /* llama.cpp */
    "exceed_context_size", "available context size", "context size has been exceeded",
    /* LM Studio */
    "tokens to keep", "n_ctx:", "context length of only",
    /* Gemini */
    "input token count",
    /* Anthropic */
    "prompt is too long", "exceed context limit", "request_too_large",
    /* Ollama */
    "no user query found", "exceeds the context length",
    NULL,
};

static const char *const before_limit[] = {
    "n_ctx", "available context size", "maximum context length is", "maximum context length of",
    "maximum context length", "maximum model length of", "context length is only",
    "context length of only", "tokens allowed", "configured limit of", " >", " \\u003e",
    NULL,
};

static const char *const cap_signs[] = {
    "max_tokens", "in the completion", "in the output", "output tokens and", NULL,
};

static const char *const before_prompt[] = {
    "your request has", "prompt contains at least", "prompt contains", "context limit", " tokens (",
    NULL,
};
/* clang-format on */

bool overflow_is_told(const char *body) {
    return phrase_any(body, signs);
}

uint64_t overflow_limit(const char *body) {
    uint64_t limit = phrase_number(body, before_limit);

    return limit >= WINDOW_MIN ? limit : 0;
}

bool overflow_blames_cap(const char *body, uint64_t *room) {
    uint64_t limit = overflow_limit(body), prompt = phrase_number(body, before_prompt);
    bool gives_both = limit > 0 && prompt > 0;

    *room = gives_both && prompt < limit ? limit - prompt : 0;
    return phrase_any(body, cap_signs) && (!gives_both || *room >= USEFUL_ROOM_MIN);
}

uint64_t overflow_estimate(const struct model_request *request) {
    size_t bytes = 0;

    for (size_t i = 0; i < request->message_count; i++) {
        const struct message *message = &request->messages[i];
        bytes += strlen(message->text);
        for (size_t j = 0; j < message->call_count; j++) {
            const char *name;
            const json_t *value;
            json_object_foreach(message->calls[j].arguments, name, value) {
                bytes += json_string_length(value);
            }
        }
    }
    return bytes / BYTES_PER_TOKEN;
}

bool overflow_was_hidden(const struct model_request *request, size_t request_bytes,
                         uint64_t counted, uint64_t *window) {
    /* Most turns need no closer look. */
    if (request_bytes / BYTES_PER_TOKEN < MAX(counted * 7 / 4, *window)) {
        return false;
    }
    uint64_t sent = overflow_estimate(request), round = TRIMMED_WINDOW_MIN;

    /* Text that is mostly white space takes few tokens, hence the margin. */
    if (counted < TRIMMED_WINDOW_MIN * 3 / 4 || sent < counted * 7 / 4 || sent < *window) {
        return false;
    }
    while (round < counted) {
        round *= 2;
    }
    if (round - counted <= round / 128) {
        *window = round;
    }
    return true;
}
