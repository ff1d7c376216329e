#include "model/spelled.h"

#include "core/mem.h"
#include "model/prose.h"

#define NAME_MAX_BYTES 256
#define CALLS_MAX 256
#define BROKEN "{" /* in place of arguments */

/* Each try may read to the end of the text. */
#define TRIES_MAX 16

/* Hermes's form is JSON inside the first of these. The others may be found without any. */
static const char *const openers[] = {"<tool_call>", "<function_calls>", "<minimax:tool_call>"};
static const char *const closers[] = {"</tool_call>", "</function_calls>", "</minimax:tool_call>"};

static const struct form {
    const char *before_name, *after_name;
    const char *before_key, *after_key, *before_value, *after_value;
    const char *end;
} forms[] = {
    /* Qwen3-Coder, Nemotron */
    {"<function=", ">", "<parameter=", ">", "", "</parameter>", "</function>"},
    /* MiniMax */
    {"<invoke name=\"", "\">", "<parameter name=\"", "\">", "", "</parameter>", "</invoke>"},
    /* GLM, whose name ends where the next tag begins */
    {"", NULL, "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", "</tool_call>"},
};

/* Also skips the white space before the word. */
static bool take_word(struct span *text, const char *word) {
    *text = span_trim(*text);
    return span_skip(text, word);
}

static bool take_any(struct span *text, const char *const words[], size_t count) {
    while (count > 0 && !take_word(text, words[count - 1])) {
        count--;
    }
    return count > 0;
}

static bool take_until(struct span *text, const char *end, size_t max, struct span *out) {
    const char *found = memmem(text->ptr, MIN(text->len, max), end, strlen(end));

    if (found) {
        *out = span_shift(text, (size_t)(found - text->ptr));
        span_skip(text, end);
    }
    return found;
}

static const json_t *find_tool(const json_t *tools, struct span name) {
    for (size_t i = 0; i < json_array_size(tools); i++) {
        if (span_equal(json_get_span(json_array_get(tools, i), "name"), name)) {
            return json_array_get(tools, i);
        }
    }
    return NULL;
}

/* Takes `arguments`; NULL for broken ones. */
static json_t *new_call(const json_t *tool, json_t *arguments) {
    return json_pack("{s:s, s:o}", "name", json_get_text(tool, "name"), "arguments",
                     arguments ? arguments : json_string(BROKEN));
}

/* Only the tool's schema can tell the number 1 from the text "1". */
static json_t *read_value(const json_t *tool, const char *key, struct span text) {
    const json_t *all = json_object_get(json_object_get(tool, "parameters"), "properties");
    struct span type = json_get_span(json_object_get(all, key), "type"), word = span_trim(text);
    json_t *value = NULL;

    if (span_is(type, "boolean") && (span_is(word, "True") || span_is(word, "False"))) {
        return json_boolean(span_is(word, "True"));
    }
    if (!span_is(type, "string") && json_parse(text, &value, &(struct err){0}) == 0) {
        return value;
    }
    span_skip(&text, "\n");
    text.len -= span_ends(text, "\n");
    return json_text(text);
}

/* NULL unless they are whole. */
static json_t *take_arguments(struct span *text, const struct form *form, const json_t *tool) {
    SCOPED(json) json_t *arguments = json_object();

    while (take_word(text, form->before_key)) {
        struct span key, value;
        if (!take_until(text, form->after_key, NAME_MAX_BYTES, &key) ||
            (*form->before_value && !take_word(text, form->before_value)) ||
            !take_until(text, form->after_value, SIZE_MAX, &value)) {
            text->len = 0;
            return NULL;
        }
        SCOPED(mem) char *name = xmemdup(key.ptr, key.len);
        json_object_set_new(arguments, name, read_value(tool, name, value));
    }
    return take_word(text, form->end) ? json_take(&arguments) : NULL;
}

static json_t *take_xml_call(struct span *text, const struct form *form, const json_t *tools) {
    struct span rest = *text, name;

    if (!take_word(&rest, form->before_name) ||
        !take_until(&rest, form->after_name ? form->after_name : "<", NAME_MAX_BYTES, &name)) {
        return NULL;
    }
    if (!form->after_name) {
        rest = (struct span){rest.ptr - 1, rest.len + 1};
    }
    const json_t *tool = find_tool(tools, span_trim(name));
    bool has_body = span_starts(span_trim(rest), "<");
    if (!tool || !has_body) {
        return NULL;
    }
    *text = rest;
    return new_call(tool, take_arguments(text, form, tool));
}

/* A model that is told of its mistake writes the call again. */
static json_t *take_broken_json_call(struct span *text, const json_t *tools) {
    struct span rest = *text, name;

    if (!take_word(&rest, "{") || !take_word(&rest, "\"name\"") || !take_word(&rest, ":") ||
        !take_word(&rest, "\"") || !take_until(&rest, "\"", NAME_MAX_BYTES, &name) ||
        !find_tool(tools, name)) {
        return NULL;
    }
    *text = take_until(&rest, closers[0], SIZE_MAX, &(struct span){0}) ? rest : span_head(rest, 0);
    return new_call(find_tool(tools, name), NULL);
}

static json_t *take_json_call(struct span *text, const json_t *tools) {
    json_error_t error;
    SCOPED(json) json_t *call = json_loadb(text->ptr, text->len, JSON_DISABLE_EOF_CHECK, &error);

    if (!call) {
        return take_broken_json_call(text, tools);
    }
    const json_t *tool = find_tool(tools, json_get_span(call, "name"));
    json_t *arguments = json_object_get(call, "arguments");
    arguments = arguments ? arguments : json_object_get(call, "parameters");
    span_shift(text, (size_t)error.position);
    return tool ? new_call(tool, arguments ? json_incref(arguments) : json_object()) : NULL;
}

static json_t *take_call(struct span *text, const json_t *tools) {
    bool is_wrapped = take_any(text, openers, COUNT(openers));
    json_t *call = NULL;

    if (is_wrapped && span_starts(span_trim(*text), "{")) {
        call = take_json_call(text, tools);
    } else {
        for (size_t i = 0; i < COUNT(forms) && !call; i++) {
            call =
                is_wrapped || *forms[i].before_name ? take_xml_call(text, &forms[i], tools) : NULL;
        }
    }
    take_any(text, closers, COUNT(closers));
    return call;
}

/* NULL unless `text` is calls and nothing else. */
static json_t *read_calls(struct span text, const json_t *tools) {
    SCOPED(json) json_t *calls = json_array();

    while (span_trim(text).len > 0) {
        if (json_array_size(calls) == CALLS_MAX ||
            json_array_append_new(calls, take_call(&text, tools)) < 0) {
            return NULL;
        }
    }
    return json_take(&calls);
}

static bool starts_call(struct span text) {
    bool starts = take_any(&text, openers, COUNT(openers));

    for (size_t i = 0; i < COUNT(forms); i++) {
        starts |= *forms[i].before_name && span_starts(text, forms[i].before_name);
    }
    return starts;
}

static bool has_broken(const json_t *calls) {
    for (size_t i = 0; i < json_array_size(calls); i++) {
        if (span_is(json_get_span(json_array_get(calls, i), "arguments"), BROKEN)) {
            return true;
        }
    }
    return false;
}

json_t *spelled_take(struct span *text, const json_t *tools) {
    struct span whole = span_trim(*text), tag;
    struct prose prose = {whole};

    for (unsigned tries = 0; tries < TRIES_MAX && prose_next_tag(&prose, &tag);) {
        struct span before = span_head(whole, whole.len - tag.len);
        if (!starts_call(tag)) {
            continue;
        }
        struct span lead = span_last_line(before);
        if (span_starts(lead, "    ") || span_starts(lead, "\t")) {
            return NULL; /* Markdown's other kind of code block */
        }
        /* In the middle of a sentence, the start of a call is only a mention. */
        SCOPED(json) json_t *calls = read_calls(tag, tools);
        if (calls && !(has_broken(calls) && span_trim(lead).len > 0 && span_ends(lead, " "))) {
            *text = span_trim(before);
            return json_take(&calls);
        }
        tries++;
    }
    return NULL;
}
