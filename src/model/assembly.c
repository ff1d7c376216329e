#include "model/assembly.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "model/spelled.h"

#define ARGUMENT_DEPTH_MAX 64

struct partial_call {
    json_int_t index; /* -1 if it came with none */
    char *id, *name;  /* NULL until known */
    struct buf arguments;
    json_t *extra;
};

void assembly_drop(struct assembly *assembly) {
    for (size_t i = 0; i < assembly->call_count; i++) {
        free(assembly->calls[i].id);
        free(assembly->calls[i].name);
        buf_drop(&assembly->calls[i].arguments);
        json_decref(assembly->calls[i].extra);
    }
    free(assembly->calls);
    buf_drop(&assembly->text);
    buf_drop(&assembly->reasoning);
    think_drop(&assembly->think);
    json_decref(assembly->echo);
    json_decref(assembly->open.object);
    buf_drop(&assembly->open.text);
}

static bool is_whole_json(const struct buf *text) {
    SCOPED(json) json_t *value = NULL;
    struct err ignored;

    return json_parse(buf_span(text), &value, &ignored) == 0;
}

/* The call that a piece continues: the latest that neither its id nor its index rules out. */
static struct partial_call *find_call(struct assembly *assembly, const char *id, json_int_t index) {
    for (size_t i = assembly->call_count; i-- > 0;) {
        struct partial_call *call = &assembly->calls[i];
        bool same_index = index < 0 || call->index < 0 || call->index == index;
        bool same_id = !*id || (call->id ? strcmp(call->id, id) == 0 : index >= 0);
        if (same_index && same_id) {
            return call;
        }
    }
    return NULL;
}

void assembly_add_call(struct assembly *assembly, const struct call_piece *piece) {
    const json_t *arguments = piece->arguments;
    struct span more = {json_is_string(arguments) ? json_string_value(arguments) : "",
                        json_string_length(arguments)};

    if (assembly->call_count > ASSEMBLY_CALLS_MAX) {
        return;
    }
    struct partial_call *call = find_call(assembly, piece->id, piece->index);

    /* With nothing else to tell two calls apart, a name and new arguments after whole ones do. */
    bool starts_anew = *piece->name && (json_is_object(arguments) || span_starts(more, "{"));
    if (!call || (starts_anew && call->name && is_whole_json(&call->arguments))) {
        assembly->calls = xgrow(assembly->calls, assembly->call_count, sizeof *assembly->calls);
        call = &assembly->calls[assembly->call_count++];
        *call = (struct partial_call){piece->index, .arguments = BUF_INIT(ASSEMBLY_BYTES_MAX)};
    }
    if (*piece->id && !call->id) {
        call->id = xstrdup(piece->id);
    }
    if (*piece->name && !call->name) {
        call->name = xstrdup(piece->name);
    }
    if (json_is_object(piece->extra) && !call->extra) {
        call->extra = assembly_keep(assembly, piece->extra);
    }
    size_t before = call->arguments.len;
    if (json_is_string(arguments)) {
        buf_add(&call->arguments, more);
    } else if (arguments && !json_is_null(arguments)) {
        json_write(&call->arguments, arguments);
    }
    assembly->bytes +=
        MAX(call->arguments.len - before, more.len) + strlen(piece->id) + strlen(piece->name);
}

static void stream(void *context, enum stream_part part, struct span text) {
    struct assembly *assembly = context;

    if (text.len > 0) {
        utf8_repair(part == STREAM_TEXT ? &assembly->text : &assembly->reasoning, text);
        assembly->request->stream(assembly->request->context, part, text);
    }
}

void assembly_add_text(struct assembly *assembly, struct span text) {
    assembly->bytes += text.len;
    think_split(&assembly->think, text, stream, assembly);
}

void assembly_add_reasoning(struct assembly *assembly, struct span text) {
    assembly->bytes += text.len;
    stream(assembly, STREAM_REASONING, text);
}

json_t *assembly_keep(struct assembly *assembly, const json_t *value) {
    assembly->bytes += json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    return json_deep_copy(value);
}

json_t *assembly_echo_list(struct assembly *assembly, const char *key) {
    if (!json_object_get(assembly->echo, key)) {
        json_object_set_new(assembly->echo, key, json_array());
    }
    return json_object_get(assembly->echo, key);
}

static void close_member(struct assembly *assembly) {
    if (assembly->open.object) {
        json_object_set_new(assembly->open.object, assembly->open.key,
                            json_text(buf_span(&assembly->open.text)));
        json_decref(json_take(&assembly->open.object));
        buf_clear(&assembly->open.text);
    }
}

void assembly_extend(struct assembly *assembly, json_t *object, const char *key, struct span more) {
    if (assembly->open.object != object || strcmp(assembly->open.key, key) != 0) {
        close_member(assembly);
        assembly->open.object = json_incref(object);
        assembly->open.key = key;
        buf_add(&assembly->open.text, json_get_span(object, key));
        assembly->bytes += assembly->open.text.len;
    }
    buf_add(&assembly->open.text, more);
    assembly->bytes += more.len;
}

int assembly_check(const struct assembly *assembly, struct err *e) {
    if (assembly->bytes > ASSEMBLY_BYTES_MAX || assembly->call_count > ASSEMBLY_CALLS_MAX) {
        return err_set(e, -EMSGSIZE, "the model's reply has more than %zu MiB or %d tool calls",
                       ASSEMBLY_BYTES_MAX / MIB, ASSEMBLY_CALLS_MAX);
    }
    return 0;
}

/* Whether it can be written inside a request or a stored message, and read again. The largest
 * numbers are rounded up, out of range, when they are written. */
static bool is_portable(json_t *value, unsigned depth) {
    bool fits = depth <= ARGUMENT_DEPTH_MAX &&
                !(json_real_value(value) > 1e308 || json_real_value(value) < -1e308);
    const char *key;
    json_t *member;

    for (size_t i = 0; fits && i < json_array_size(value); i++) {
        fits = is_portable(json_array_get(value, i), depth + 1);
    }
    json_object_foreach(value, key, member) {
        fits = fits && is_portable(member, depth + 1);
    }
    return fits;
}

/* Arguments that are not whole are never guessed at, and never enter the history. */
static void finish_arguments(struct span text, bool cut, struct tool_call *call) {
    SCOPED(json) json_t *value = NULL;
    struct err e;

    if (text.len == 0 && !cut) {
        value = json_object();
    } else if (json_parse(text, &value, &e) < 0) {
        call->flaw = xasprintf("the arguments were cut off or are not valid JSON (%s), so the call "
                               "was not run. Try again with a smaller call",
                               e.msg);
    } else if (!json_is_object(value)) {
        call->flaw = xstrdup("the arguments must be a JSON object, so the call was not run");
    } else if (!is_portable(value, 0)) {
        call->flaw = xasprintf("the arguments are nested more than %d deep or have a number beyond "
                               "1e308, so the call was not run",
                               ARGUMENT_DEPTH_MAX);
    }
    call->arguments = call->flaw ? json_object() : json_take(&value);
}

static void finish_call(struct partial_call *partial, bool cut, struct tool_call *call) {
    call->id = partial->id ? mem_take(&partial->id) : xstrdup("");
    call->name = partial->name ? mem_take(&partial->name) : xstrdup("unnamed");
    finish_arguments(span_trim(buf_span(&partial->arguments)), cut, call);
}

static void find_spelled_calls(struct assembly *assembly, struct span *text) {
    SCOPED(json) json_t *calls = spelled_take(text, assembly->request->tools);

    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        assembly_add_call(assembly,
                          &(struct call_piece){(json_int_t)i, "", json_get_text(call, "name"),
                                               json_object_get(call, "arguments")});
    }
}

static int check_ending(const struct assembly *assembly, struct span text, struct err *e) {
    bool has_text = span_trim(text).len > 0;

    if (assembly->ending == ENDING_NONE) {
        return err_set(e, MODEL_TRY_AGAIN, "the model's reply ended before it was complete");
    }
    if (assembly->ending == ENDING_FILTERED && (!has_text || assembly->call_count > 0)) {
        return err_set(e, MODEL_FILTERED,
                       "the provider's content filter stopped the reply; reword the task, or try "
                       "another model");
    }
    if (assembly->ending == ENDING_WINDOW && assembly->call_count == 0) {
        return err_set(e, MODEL_OVERFLOW, "the model's context window filled up during its reply");
    }
    if (assembly->ending == ENDING_CAP && assembly->call_count == 0) {
        return err_set(e, has_text ? MODEL_CUT_OFF : MODEL_TRY_AGAIN,
                       "the model's reply was cut off at the limit on output or context; raise "
                       "--max-output, or that limit on the server");
    }
    return assembly_check(assembly, e);
}

int assembly_finish(struct assembly *assembly, struct message *out, struct err *e) {
    bool cut = assembly->ending == ENDING_CAP || assembly->ending == ENDING_WINDOW;

    think_flush(&assembly->think, stream, assembly);
    close_member(assembly);
    struct span text = buf_span(&assembly->text), thinking;
    if (assembly->reasoning.len == 0 && think_take_unopened(&text, &thinking)) {
        buf_add(&assembly->reasoning, thinking);
    }
    if (assembly->call_count == 0) {
        find_spelled_calls(assembly, &text);
    }
    if (check_ending(assembly, text, e) < 0) {
        return e->code;
    }
    *out = (struct message){.role = ROLE_ASSISTANT,
                            .text = xmemdup(text.ptr, text.len),
                            .calls = xcalloc(assembly->call_count, sizeof *out->calls),
                            .call_count = assembly->call_count};
    for (size_t i = 0; i < assembly->call_count; i++) {
        struct partial_call *call = &assembly->calls[i];
        finish_call(call, cut && i + 1 == assembly->call_count, &out->calls[i]);
        if (call->extra) {
            json_array_append_new(
                assembly_echo_list(assembly, "calls"),
                json_pack("{s:I, s:O}", "at", (json_int_t)i, "extra", call->extra));
        }
    }
    out->reasoning = assembly->reasoning.len > 0 ? buf_take(&assembly->reasoning) : NULL;
    if (json_object_size(assembly->echo) > 0 && is_portable(assembly->echo, 0)) {
        out->echo = json_take(&assembly->echo);
    }
    return 0;
}
