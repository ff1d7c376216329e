#include "model/overflow.h"

#include <ctype.h>

#define WINDOW_MIN 256
#define WINDOW_MAX 100000000

static const char *const signs[] = {
    "context_length_exceeded", /* OpenAI */
    "exceeds the context window",
    "maximum context length", /* vLLM, DeepSeek, OpenRouter */
    "maximum model length",
    "context length is only",
    "exceed_context_size", /* llama.cpp */
    "available context size",
    "context size has been exceeded",
    "tokens to keep", /* LM Studio */
    "n_ctx:",
    "context length of only",
    "input token count",  /* Gemini */
    "prompt is too long", /* Anthropic */
    "exceed context limit",
    "no user query found", /* Ollama */
    "exceeds the context length",
};

/* The size of the window follows one of these. */
static const char *const leads[] = {
    "n_ctx",
    "available context size",
    "maximum context length is",
    "maximum context length of",
    "maximum context length",
    "maximum model length of",
    "context length is only",
    "context length of only",
    "tokens allowed",
    "configured limit of",
    " >",
    " \\u003e",
};

bool overflow_is_told(const char *body) {
    for (size_t i = 0; i < COUNT(signs); i++) {
        if (strcasestr(body, signs[i])) {
            return true;
        }
    }
    return false;
}

/* The number that follows `lead` and its punctuation, or 0. It may be written 128,000. */
static uint64_t number_after(const char *body, const char *lead) {
    const char *at = strcasestr(body, lead);
    uint64_t number = 0;

    if (!at) {
        return 0;
    }
    at += strlen(lead);
    for (at += strspn(at, " :=(\\\""); isdigit((unsigned char)*at) && number <= WINDOW_MAX; at++) {
        number = number * 10 + (uint64_t)(*at - '0');
        at += at[1] == ',' && strspn(at + 2, "0123456789") == 3;
    }
    return number;
}

uint64_t overflow_limit(const char *body) {
    for (size_t i = 0; i < COUNT(leads); i++) {
        uint64_t limit = number_after(body, leads[i]);
        if (limit >= WINDOW_MIN && limit <= WINDOW_MAX) {
            return limit;
        }
    }
    return 0;
}
