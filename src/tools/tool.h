/*
 * tool.h - what a model can do. Each tool is one file, and one row of the table in tool.c.
 *
 * Every word of a name or description is sent with every request, so they are kept short.
 */
#pragma once

#include "base/json.h"
#include "sandbox/shell.h"

/* About how much of a result a model with a large window is shown. */
#define TOOL_OUTPUT_BYTES ((size_t)30000)

enum parameter_type {
    PARAMETER_TEXT,    /* holds no NUL */
    PARAMETER_CONTENT, /* may hold anything */
    PARAMETER_COUNT,
    PARAMETER_BOOLEAN,
};

struct parameter {
    const char *name;
    enum parameter_type type;
    bool required;
    const char *description; /* NULL if the name says it all */
};

struct tool_context {
    struct shell *shell;
    int64_t command_timeout_ms;
    const struct cancel *cancel;
    void (*progress)(void *context, struct span output); /* whole characters only */
    void *context;
    bool follows_to_end;     /* or else `progress` hears only the start of a flood */
    size_t output_bytes;     /* about how much of a result to show; 0 for TOOL_OUTPUT_BYTES */
    json_t *images;          /* an array that the tool may add to, as in a message; or NULL */
    unsigned epoch;          /* grows whenever the model may have lost an earlier result */
    const struct tool *tool; /* set by tools_call() */
};

static inline size_t tool_output_bytes(const struct tool_context *context) {
    return context->output_bytes ? context->output_bytes : TOOL_OUTPUT_BYTES;
}

/* About a sixth of a model's window, which may be 0 for unknown. */
size_t tool_output_bytes_for(uint64_t window_tokens);

struct tool {
    const char *name, *description;
    struct parameter parameters[5];

    /* The arguments fit the parameters. What is added to `out` is shown after a failure too. */
    int (*run)(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e);

    bool is_read_only;   /* changes nothing, so several such calls may run at once, on threads */
    bool writes_path;    /* changes only the file that its "path" names */
    bool keeps_own_time; /* others are stopped after the command timeout */
    bool must_ask;       /* it acts outside the sandbox, so each call needs the user's consent */
    bool is_lasting;     /* its results are instructions, and outlive a compaction */

    /* The name of another tool whose work this call could do, so that --ask of that one covers it;
     * or NULL. The arguments are unchecked. It may be NULL itself. */
    const char *(*acts_as)(const json_t *arguments);

    /* For a tool that is made at run time. With a schema, `parameters` is not used. */
    json_t *schema;
    void *data;
};

/* Ends with NULL. */
extern const struct tool *const tools_builtin[];

/* For a model: the name, description and JSON Schema of each. */
json_t *tools_describe(const struct tool *const *tools);

/* NULL if none has that name. */
const struct tool *tools_find(const struct tool *const *tools, const char *name);

/* Finds the tool, checks the arguments and runs it. */
int tools_call(const struct tool *const *tools, const char *name, const json_t *arguments,
               const struct tool_context *context, struct buf *out, struct err *e);

/* Starts a new line in `out` unless it is at one. */
void tool_end_line(struct buf *out);

/* Adds the failure, if there was one, and leaves no result empty. */
void tool_finish_result(struct buf *out, const struct err *failure);
