/* ATIF refuses any member that it does not know, so what is hutch's own goes under "extra". */
#include "store/chronicle.h"
#include "store/scribe.h"

#define ATIF_VERSION "ATIF-v1.7"

static json_int_t count_of(const json_t *object, const char *key) {
    return (json_int_t)json_get_count(object, key);
}

/* Takes `message`. The step belongs to `steps`. */
static json_t *add_step(json_t *steps, const char *source, const char *time, json_t *message) {
    json_t *step =
        json_pack("{s:I, s:s*, s:s, s:o}", "step_id", (json_int_t)json_array_size(steps) + 1,
                  "timestamp", *time ? time : NULL, "source", source, "message", message);

    json_array_append_new(steps, step);
    return step;
}

/* ATIF has images as files beside the trajectory, and this is one stream. */
static json_t *content_of(const json_t *message) {
    size_t images = json_array_size(json_object_get(message, "images"));
    const char *text = json_get_text(message, "text");

    return images > 0 ? json_sprintf("%s\n[images left out: %zu]", text, images)
                      : json_string(text);
}

static json_t *describe_calls(const json_t *calls) {
    json_t *described = json_array_size(calls) > 0 ? json_array() : NULL;

    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        json_t *arguments = json_object_get(call, "arguments");
        json_array_append_new(
            described,
            json_pack("{s:s, s:s, s:o}", "tool_call_id", json_get_text(call, "id"), "function_name",
                      json_get_text(call, "name"), "arguments",
                      json_is_object(arguments) ? json_incref(arguments) : json_object()));
    }
    return described;
}

static json_t *describe_usage(const json_t *usage) {
    return usage ? json_pack("{s:I, s:I, s:I}", "prompt_tokens", count_of(usage, "request_tokens"),
                             "completion_tokens", count_of(usage, "response_tokens"),
                             "cached_tokens", count_of(usage, "cached_tokens"))
                 : NULL;
}

static void add_reply(json_t *steps, const json_t *entry, const json_t *run) {
    const json_t *message = json_object_get(entry, "message");
    json_t *step = add_step(steps, "agent", json_get_text(entry, "time"), content_of(message));

    json_object_update_new(
        step,
        json_pack("{s:O*, s:s*, s:o*, s:o*}", "model_name", json_object_get(run, "model"),
                  "reasoning_content", json_string_value(json_object_get(message, "reasoning")),
                  "tool_calls", describe_calls(json_object_get(message, "calls")), "metrics",
                  describe_usage(json_object_get(entry, "usage"))));
}

static bool has_call(const json_t *step, const char *id) {
    const json_t *calls = json_object_get(step, "tool_calls");

    for (size_t i = 0; i < json_array_size(calls); i++) {
        if (strcmp(json_get_text(json_array_get(calls, i), "tool_call_id"), id) == 0) {
            return true;
        }
    }
    return false;
}

/* Takes `content`. */
static void observe(json_t *step, const char *call_id, json_t *content) {
    if (!json_object_get(step, "observation")) {
        json_object_set_new(step, "observation", json_pack("{s:[]}", "results"));
    }
    json_array_append_new(json_object_get(json_object_get(step, "observation"), "results"),
                          json_pack("{s:s*, s:o}", "source_call_id", call_id, "content", content));
}

/* A result goes with the last reply's step, though a resume may have come between them. */
static void add_result(json_t *steps, const json_t *entry) {
    const json_t *message = json_object_get(entry, "message");
    const char *id = json_get_text(message, "call_id");
    json_t *step = NULL;

    for (size_t i = json_array_size(steps);
         i-- > 0 && !span_is(json_get_span(step, "source"), "agent");) {
        step = json_array_get(steps, i);
    }
    if (has_call(step, id)) {
        observe(step, id, content_of(message));
        return;
    }
    step = add_step(steps, "system", json_get_text(entry, "time"),
                    json_string("The result of a call that was not stored"));
    observe(step, NULL, content_of(message));
}

static void add_compaction(json_t *steps, const json_t *entry) {
    json_t *step = add_step(steps, "system", json_get_text(entry, "time"),
                            json_string("The conversation was compacted"));

    observe(step, NULL, content_of(chronicle_summary_of(entry)));
    json_object_set_new(step, "extra",
                        json_pack("{s:{s:s, s:s}, s:o*}", "context_management", "type",
                                  "compaction", "boundary", "replace", "metrics",
                                  describe_usage(json_object_get(entry, "usage"))));
}

static void add_entry(json_t *steps, const json_t *entry, const json_t *run) {
    const json_t *message = json_object_get(entry, "message");
    const char *role = json_get_text(message, "role"), *time = json_get_text(entry, "time");

    if (span_is(json_get_span(entry, "type"), ENTRY_COMPACTION)) {
        add_compaction(steps, entry);
    } else if (span_is(json_get_span(entry, "type"), ENTRY_REWIND)) {
        add_step(steps, "system", time, json_string("The user took back the latest turn"));
    } else if (!message) {
        add_step(steps, "system", time, json_string("A damaged entry is left out"));
    } else if (strcmp(role, role_name(ROLE_ASSISTANT)) == 0) {
        add_reply(steps, entry, run);
    } else if (strcmp(role, role_name(ROLE_TOOL)) == 0) {
        add_result(steps, entry);
    } else {
        add_step(steps, chronicle_is_survey(message) ? "system" : role, time, content_of(message));
    }
}

static json_t *describe_steps(const json_t *chronicle) {
    const json_t *entries = json_object_get(chronicle, "entries");
    const char *told = "";
    json_t *steps = json_array();

    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *run = chronicle_run_of(chronicle, entry);
        const char *prompt = json_get_text(run, "system_prompt");
        if (run && prompt != told && strcmp(prompt, told) != 0) {
            add_step(steps, "system", json_get_text(run, "started"), json_string(prompt));
            told = prompt;
        }
        add_entry(steps, entry, run);
    }
    return steps;
}

static json_t *describe_agent(const json_t *chronicle) {
    const json_t *runs = json_object_get(chronicle, "runs");
    const json_t *last = json_array_get(runs, json_array_size(runs) - 1);
    const json_t *tools = json_object_get(last, "tools");
    json_t *definitions = json_array();

    for (size_t i = 0; i < json_array_size(tools); i++) {
        json_array_append_new(definitions, json_pack("{s:s, s:O}", "type", "function", "function",
                                                     json_array_get(tools, i)));
    }
    return json_pack("{s:s, s:s, s:s, s:o}", "name", "hutch", "version",
                     json_get_text(last, "hutch_version"), "model_name",
                     json_get_text(chronicle, "model"), "tool_definitions", definitions);
}

json_t *chronicle_to_atif(const json_t *chronicle) {
    const json_t *usage = json_object_get(chronicle, "usage");
    json_t *steps = describe_steps(chronicle);

    /* clang-format off */
    return json_pack("{s:s, s:s, s:o, s:o, s:{s:I, s:I, s:I, s:I}, s:{s:s, s:s, s:O?}}",
        "schema_version", ATIF_VERSION,
        "session_id", json_get_text(chronicle, "id"),
        "agent", describe_agent(chronicle),
        "steps", steps,
        "final_metrics",
            "total_prompt_tokens", count_of(usage, "request_tokens"),
            "total_completion_tokens", count_of(usage, "response_tokens"),
            "total_cached_tokens", count_of(usage, "cached_tokens"),
            "total_steps", (json_int_t)json_array_size(steps),
        "extra",
            "title", json_get_text(chronicle, "title"),
            "status", json_get_text(chronicle, "status"),
            "sandbox", json_object_get(chronicle, "sandbox"));
    /* clang-format on */
}
