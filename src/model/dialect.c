#include "model/dialect.h"

#include "model/phrase.h"

#define CAP_NAMES "max_tokens", "max_completion_tokens", "max_output_tokens"

void dialect_drop(struct dialect *dialect) {
    json_decref(json_take(&dialect->spurned));
}

struct dialect dialect_copy(const struct dialect *dialect) {
    json_incref(dialect->spurned);
    return *dialect;
}

static bool is_spurned(const struct dialect *dialect, const json_t *value) {
    for (size_t i = 0; i < json_array_size(dialect->spurned); i++) {
        if (json_array_get(dialect->spurned, i) == value) {
            return true;
        }
    }
    return false;
}

const json_t *dialect_echo(const struct dialect *dialect, const struct message *message) {
    bool is_its_own = span_is(json_get_span(message->echo, "server"), dialect->server);

    return is_its_own && !(dialect->conceded & CONCEDE_ECHO) && !is_spurned(dialect, message->echo)
               ? message->echo
               : NULL;
}

const json_t *dialect_images(const struct dialect *dialect, const struct message *message,
                             const char **note) {
    *note = NULL;
    if (json_array_size(message->images) == 0) {
        return NULL;
    }
    if (dialect->conceded & CONCEDE_IMAGES) {
        *note = "[The image is left out: you cannot see images. Say so, or use tools on the file.]";
    } else if (is_spurned(dialect, message->images)) {
        *note = "[The image is left out: the model's server refused it.]";
    }
    return *note ? NULL : message->images;
}

struct grievance {
    const struct model_request *request;
    const char *words;
};

/* The list is made anew, so that it holds on to nothing that has left the conversation. */
static void spurn(struct dialect *dialect, const struct model_request *request, bool echoes,
                  bool images) {
    json_t *spurned = json_array();

    for (size_t i = 0; i < request->message_count; i++) {
        const struct message *message = &request->messages[i];
        if (message->echo && (echoes || is_spurned(dialect, message->echo))) {
            json_array_append(spurned, message->echo);
        }
        if (message->images && (images || is_spurned(dialect, message->images))) {
            json_array_append(spurned, message->images);
        }
    }
    json_decref(dialect->spurned);
    dialect->spurned = spurned;
}

/* A signature may cover all that came before it, and so not outlive a compaction. Later ones do. */
static void spurn_echoes(struct dialect *dialect, const struct grievance *grievance) {
    spurn(dialect, grievance->request, true, false);
}

static void spurn_images(struct dialect *dialect, const struct grievance *grievance) {
    spurn(dialect, grievance->request, false, true);
}

static void lower_cap(struct dialect *dialect, const struct grievance *grievance) {
    uint64_t limit = phrase_number(grievance->words, PHRASES("at most", "is [1,", "or equal to `",
                                                             "or equal to", " >", " \\u003e"));

    if (limit > 1 && (dialect->output_max == 0 || limit < dialect->output_max)) {
        dialect->output_max = limit;
    }
}

/* In the order in which they are tried: the narrow words before the wide. */
/* clang-format off */
static const struct {
    const char *const *phrases;
    unsigned concedes;
    void (*adjust)(struct dialect *dialect, const struct grievance *grievance);
    struct remedy remedy;
} rules[] = {
    {PHRASES("'max_completion_tokens' instead", "max_completion_tokens instead",
             "use max_completion_tokens", "use 'max_completion_tokens'"),
     CONCEDE_CAP_NAME, NULL,
     {NOTICE_DETAIL, "the server wants max_completion_tokens in place of max_tokens"}},
    {PHRASES(CAP_NAMES), 0, lower_cap,
     {NOTICE_DETAIL, "the model has a lower limit on output; keeping to that"}},
    {PHRASES(CAP_NAMES), CONCEDE_CAP, NULL,
     {NOTICE_DETAIL, "the server refuses the limit on output; going on without it"}},
    {PHRASES("stream_options", "include_usage"), CONCEDE_USAGE, NULL,
     {NOTICE_DETAIL, "the server refuses stream_options; it may not count tokens"}},
    {PHRASES("temperature"), CONCEDE_TEMPERATURE, NULL,
     {NOTICE_INFO, "the model refuses this --temperature; going on with its own"}},
    {PHRASES("cache_control"), CONCEDE_CACHING, NULL,
     {NOTICE_INFO, "the server refuses prompt caching; going on without it"}},
    {PHRASES("must be passed back", "missing `reasoning_content`", "reasoning_content is missing"),
     CONCEDE_REASONING_ALWAYS, NULL,
     {NOTICE_DETAIL, "the server wants reasoning_content in every reply that it is sent back"}},
    {PHRASES("missing a thought_signature", "missing a `thought_signature`"),
     CONCEDE_SIGNATURE_ALWAYS, NULL,
     {NOTICE_DETAIL, "the server wants a signature on calls that it did not make"}},
    {PHRASES("signature", "cannot be modified"), 0, spurn_echoes,
     {NOTICE_DETAIL, "the server refuses the model's earlier thinking; going on without that"}},
    {PHRASES("adaptive", "output_config", "budget_tokens"), CONCEDE_THINKING_KIND, NULL,
     {NOTICE_DETAIL, "the model takes --reasoning in another form"}},
    {PHRASES("effort", "thinking", "think value", "reasoning value"), CONCEDE_EFFORT, NULL,
     {NOTICE_INFO, "the model refuses this --reasoning; going on without it"}},
    {PHRASES("reasoning", "extra_content", "thinking"), CONCEDE_ECHO, NULL,
     {NOTICE_DETAIL, "the server does not take the model's reasoning back; going on without it"}},
    {PHRASES("image input", "support image", "images are not supported", "multimodal",
             "at most 0 image", "image_url is only", "variant `image_url`", "support vision",
             "content must be a string"),
     CONCEDE_IMAGES, NULL,
     {NOTICE_INFO, DIALECT_BLIND}},
    {PHRASES("image"), 0, spurn_images,
     {NOTICE_INFO, "the server refuses an image; the model is told that it was left out"}},
};
/* clang-format on */

const struct remedy *dialect_concede(struct dialect *dialect, const struct model_request *request,
                                     const char *refusal, size_t *next) {
    while (*next < COUNT(rules)) {
        size_t i = (*next)++;
        if (phrase_any(refusal, rules[i].phrases)) {
            dialect->conceded |= rules[i].concedes;
            if (rules[i].adjust) {
                rules[i].adjust(dialect, &(struct grievance){request, refusal});
            }
            return &rules[i].remedy;
        }
    }
    return NULL;
}
