#include "serve/mcp_forms.h"

#include "base/text.h"
#include "core/utf8.h"
#include "mcp/protocol.h"

#define SKILL_LIST_BYTES (8 * KIB)
#define ARGUMENTS_SHOWN (8 * KIB)

#define ONCE "allow once"
#define ALWAYS "allow always"
#define REFUSE "refuse"
#define NEVER "refuse always"

/* A host has a shell and file tools of its own, and may not show its model our instructions. */
static json_t *describe(const struct workshop *workshop, const struct tool *tool) {
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX / 2); /* each part has had its own limit */

    buf_printf(&text, "In the sandbox: %s", tool->description);
    if (tool == &workshop->tools.skill) {
        buf_add_text(&text, " If one of these fits the task, load it first.\n");
        skills_describe(&workshop->skills, SKILL_LIST_BYTES, &text);
    }
    return json_text(span_trim(buf_span(&text)));
}

static json_t *annotate(const struct tool *tool) {
    bool runs_commands = !tool->is_read_only && !tool->writes_path;

    return json_pack("{s:b, s:b, s:b}", "readOnlyHint", tool->is_read_only, "destructiveHint",
                     !tool->is_read_only, "openWorldHint", runs_commands);
}

json_t *mcp_form_tools(const struct workshop *workshop) {
    SCOPED(json) json_t *described = tools_describe(workshop->tools.offered);
    json_t *tools = json_array();

    for (size_t i = 0; i < workshop->tools.count; i++) {
        const struct tool *tool = workshop->tools.offered[i];
        json_t *schema = json_object_get(json_array_get(described, i), "parameters");

        json_array_append_new(tools,
                              json_pack("{s:s, s:o, s:O, s:o}", "name", tool->name, "description",
                                        describe(workshop, tool), "inputSchema", schema,
                                        "annotations", annotate(tool)));
    }
    return tools;
}

json_t *mcp_form_result(const struct chore *chore) {
    json_t *content =
        json_pack("[{s:s, s:o}]", "type", "text", "text", json_text(buf_span(&chore->text)));

    for (size_t i = 0; i < json_array_size(chore->images); i++) {
        const json_t *image = json_array_get(chore->images, i);
        json_array_append_new(content, json_pack("{s:s, s:O, s:O}", "type", "image", "mimeType",
                                                 json_object_get(image, "media_type"), "data",
                                                 json_object_get(image, "data")));
    }
    return json_pack("{s:o, s:b}", "content", content, "isError", chore->has_failed);
}

json_t *mcp_form_stateless(json_t *result, const char *type) {
    json_object_set_new(result, "resultType", json_string(type));
    json_object_set_new(result, "_meta", json_pack("{s:o}", MCP_META "serverInfo", mcp_our_name()));
    return result;
}

/* An empty one dates from when there were only forms. */
bool mcp_form_is_welcome(const json_t *capabilities) {
    const json_t *elicitation = json_object_get(capabilities, "elicitation");

    return json_is_object(elicitation) &&
           (json_object_size(elicitation) == 0 || json_object_get(elicitation, "form"));
}

/* Takes `choices`. There is no default: a host that accepts forms unseen must not thereby allow. */
static json_t *question(const struct buf *message, json_t *choices) {
    return json_pack("{s:o, s:{s:s, s:{s:{s:s, s:s, s:o}}, s:[s]}}", "message",
                     json_text(buf_span(message)), "requestedSchema", "type", "object",
                     "properties", "answer", "type", "string", "title", "Answer", "enum", choices,
                     "required", "answer");
}

static bool has_chosen(const json_t *reply, const char *choice) {
    return span_is(json_get_span(reply, "action"), "accept") &&
           span_is(json_get_span(json_object_get(reply, "content"), "answer"), choice);
}

json_t *mcp_form_network_question(const char *target) {
    SCOPED(buf) struct buf message = BUF_INIT(KIB);

    buf_printf(
        &message,
        "A command in the sandbox wants to reach %s. \"Always\" lasts until this server ends.",
        target);
    return question(&message, json_pack("[s, s, s, s]", REFUSE, ONCE, ALWAYS, NEVER));
}

enum gate_answer mcp_form_network_answer(const json_t *reply) {
    return has_chosen(reply, ONCE)     ? GATE_ONCE
           : has_chosen(reply, ALWAYS) ? GATE_ALWAYS
           : has_chosen(reply, NEVER)  ? GATE_NEVER
                                       : GATE_NOT_NOW;
}

json_t *mcp_form_approval_question(const struct tool_call *call) {
    SCOPED(buf) struct buf arguments = BUF_INIT(SIZE_MAX / 2); /* as long as a line can be */
    SCOPED(buf) struct buf message = BUF_INIT(8 * ARGUMENTS_SHOWN);

    json_write(&arguments, call->arguments);
    struct span shown = utf8_head(buf_span(&arguments), ARGUMENTS_SHOWN);
    buf_printf(&message, "Run %s in the sandbox?\n", call->name);
    text_add_printable(&message, shown);
    if (shown.len < arguments.len) {
        buf_printf(&message, "\n[and %s that is not shown]", TEXT_SIZE(arguments.len - shown.len));
    }
    return question(&message, json_pack("[s, s, s]", REFUSE, ONCE, ALWAYS));
}

struct approval mcp_form_approval(const json_t *reply) {
    return (struct approval){has_chosen(reply, ONCE)     ? APPROVAL_ONCE
                             : has_chosen(reply, ALWAYS) ? APPROVAL_ALWAYS
                                                         : APPROVAL_REJECTED};
}
