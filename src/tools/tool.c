#include "tools/tool.h"

#include "base/schema.h"

#define OUTPUT_BYTES_MIN 1024

/* Each row names a `const struct tool tool_NAME`. The model is shown them in this order. */
#define BUILTIN_TOOLS(X) \
    X(bash)              \
    X(read_file)         \
    X(write_file)        \
    X(edit_file)         \
    X(list_dir)          \
    X(glob)              \
    X(grep)              \
    X(job)

#define DECLARE(name) extern const struct tool tool_##name;
#define LIST(name) &tool_##name,

BUILTIN_TOOLS(DECLARE)

const struct tool *const tools_builtin[] = {BUILTIN_TOOLS(LIST) NULL};

static const struct {
    const char *in_schema, *in_words;
} types[] = {
    [PARAMETER_TEXT] = {"string", "a string with no NUL character"},
    [PARAMETER_CONTENT] = {"string", "a string"},
    [PARAMETER_COUNT] = {"integer", "a number from 0 up"},
    [PARAMETER_BOOLEAN] = {"boolean", "true or false"},
};

static json_t *schema_of_parameters(const struct tool *tool) {
    json_t *properties = json_object(), *required = json_array();

    for (const struct parameter *p = tool->parameters; p->name; p++) {
        json_object_set_new(properties, p->name,
                            json_pack("{s:s, s:s*}", "type", types[p->type].in_schema,
                                      "description", p->description));
        if (p->required) {
            json_array_append_new(required, json_string(p->name));
        }
    }
    return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required",
                     required);
}

static json_t *describe(const struct tool *tool) {
    return json_pack("{s:s, s:s, s:o}", "name", tool->name, "description", tool->description,
                     "parameters",
                     tool->schema ? json_incref(tool->schema) : schema_of_parameters(tool));
}

json_t *tools_describe(const struct tool *const *tools) {
    json_t *all = json_array();

    for (; *tools; tools++) {
        json_array_append_new(all, describe(*tools));
    }
    return all;
}

static json_t *quote(const json_t *number) {
    SCOPED(buf) struct buf text = BUF_INIT(64);

    json_write(&text, number);
    return json_text(buf_span(&text));
}

/* Small models put numbers and booleans in quotes, and leave those off a text of digits. NULL if
 * the value is beyond saving. */
static json_t *coerce(enum parameter_type type, json_t *value) {
    struct span text = {json_string_value(value), json_string_length(value)};
    json_t *unquoted = NULL;
    struct err ignored;

    if (type == PARAMETER_TEXT || type == PARAMETER_CONTENT) {
        bool fits = text.ptr && (type == PARAMETER_CONTENT || strlen(text.ptr) == text.len);
        return fits ? json_incref(value) : json_is_number(value) ? quote(value) : NULL;
    }
    if (type == PARAMETER_BOOLEAN && text.ptr) {
        return span_is_nocase(text, "true")    ? json_true()
               : span_is_nocase(text, "false") ? json_false()
                                               : NULL;
    }
    if (!text.ptr || json_parse(text, &unquoted, &ignored) < 0) {
        unquoted = json_incref(value);
    }
    if (type == PARAMETER_BOOLEAN ? json_is_boolean(unquoted)
                                  : json_is_number(unquoted) && json_number_value(unquoted) >= 0) {
        return unquoted;
    }
    json_decref(unquoted);
    return NULL;
}

static int refuse_arguments(const struct tool *tool, const struct parameter *at, bool missing,
                            struct err *e) {
    SCOPED(buf) struct buf signature = BUF_INIT(512);

    for (const struct parameter *p = tool->parameters; p->name; p++) {
        buf_printf(&signature, "%s%s%s", signature.len ? ", " : "", p->name,
                   p->required ? "" : "?");
    }
    return err_set(e, -EINVAL, "%s %s%s. The call is %s(%s)", at->name,
                   missing ? "is missing" : "must be ", missing ? "" : types[at->type].in_words,
                   tool->name, buf_text(&signature));
}

/* A command's timeout is kept by sandbox_exec(). Nothing else would end the wait for a file tool
 * whose worker has been stopped, or whose guest never finishes its answer. */
static int run_in_time(const struct tool *tool, const json_t *arguments,
                       const struct tool_context *context, struct buf *out, struct err *e) {
    struct cancel cancel = context->cancel ? *context->cancel : (struct cancel){-1, CLOCK_NEVER};
    int64_t deadline_ms = clock_deadline_ms(context->command_timeout_ms);
    struct tool_context limited = *context;

    limited.tool = tool;
    if (tool->keeps_own_time || deadline_ms >= cancel.deadline_ms) {
        return tool->run(&limited, arguments, out, e);
    }
    cancel.deadline_ms = deadline_ms;
    limited.cancel = &cancel;
    int r = tool->run(&limited, arguments, out, e);
    return r == CANCEL_EXPIRED ? err_set(e, -ETIMEDOUT, "%s timed out after %g s", tool->name,
                                         (double)context->command_timeout_ms / 1000)
                               : r;
}

static int call(const struct tool *tool, const json_t *given, const struct tool_context *context,
                struct buf *out, struct err *e) {
    SCOPED(json) json_t *arguments = json_object();

    for (const struct parameter *p = tool->parameters; p->name; p++) {
        json_t *value = json_object_get(given, p->name);
        bool missing = !value || json_is_null(value);
        if (missing ? p->required
                    : json_object_set_new(arguments, p->name, coerce(p->type, value)) < 0) {
            return refuse_arguments(tool, p, missing, e);
        }
    }
    return run_in_time(tool, arguments, context, out, e);
}

/* Small models also put arrays and objects in quotes, and send null for what they leave out. */
static json_t *mend(const json_t *schema, const json_t *given) {
    const json_t *properties = json_object_get(schema, "properties");
    json_t *mended = json_object(), *value;
    const char *key;

    json_object_foreach((json_t *)given, key, value) {
        struct span type = json_get_span(json_object_get(properties, key), "type");
        json_t *fitted = NULL;
        if (type.len > 0 && !span_is(type, "string") && json_is_string(value)) {
            json_parse(json_get_span(given, key), &fitted, &(struct err){0});
        } else if (span_is(type, "string") && json_is_number(value)) {
            fitted = quote(value);
        }
        if (!json_is_null(value)) {
            json_object_set_new(mended, key, fitted ? fitted : json_incref(value));
        }
    }
    return mended;
}

/* A server's schema may use what we cannot check. The server is then the judge. */
static int call_with_schema(const struct tool *tool, const json_t *given,
                            const struct tool_context *context, struct buf *out, struct err *e) {
    SCOPED(json) json_t *mended = NULL;

    if (schema_match(tool->schema, given, e) == -EBADMSG) {
        mended = mend(tool->schema, given);
        if (schema_match(tool->schema, mended, e) < 0) {
            return err_set(e, -EINVAL, "%s was not run, since its arguments do not fit: %s",
                           tool->name, e->msg);
        }
    }
    return run_in_time(tool, mended ? mended : given, context, out, e);
}

const struct tool *tools_find(const struct tool *const *tools, const char *name) {
    while (*tools && strcmp((*tools)->name, name) != 0) {
        tools++;
    }
    return *tools;
}

int tools_call(const struct tool *const *tools, const char *name, const json_t *arguments,
               const struct tool_context *context, struct buf *out, struct err *e) {
    const struct tool *tool = tools_find(tools, name);
    SCOPED(buf) struct buf names = BUF_INIT(768);

    if (tool) {
        return (tool->schema ? call_with_schema : call)(tool, arguments, context, out, e);
    }
    for (; *tools; tools++) {
        buf_printf(&names, "%s%s", names.len ? ", " : "", (*tools)->name);
    }
    return err_set(e, -ENOENT, "there is no tool \"%.80s\". The tools are %s", name,
                   buf_text(&names));
}

size_t tool_output_bytes_for(uint64_t window_tokens) {
    return window_tokens ? MAX(OUTPUT_BYTES_MIN, MIN(window_tokens / 2, TOOL_OUTPUT_BYTES))
                         : TOOL_OUTPUT_BYTES;
}

void tool_finish_result(struct buf *out, const struct err *failure) {
    if (failure) {
        tool_end_line(out);
        buf_printf(out, "Error: %s", failure->msg);
    } else if (out->len == 0) {
        buf_add_text(out, "[no output]");
    }
}

void tool_end_line(struct buf *out) {
    if (out->len > 0 && !span_ends(buf_span(out), "\n")) {
        buf_add_char(out, '\n');
    }
}
