/*
 * The fields of version 1 of the protocol that pass from a wrapped agent to the editor.
 */
#include <ctype.h>

#include "front/acp/wrap/sieve.h"

#define REQUIRED_LIST (FIELD_REQUIRED | FIELD_LIST)

static json_t *take_with_prefix(struct sieve *sieve, const void *prefix, json_t *value) {
    SCOPED(json) json_t *text = sieve_text(sieve, NULL, value);

    return text ? json_pack("s+", prefix, json_string_value(text)) : NULL;
}

/* The titles of our own notes and questions start with these words. */
static json_t *take_title(struct sieve *sieve, const void *detail, json_t *value) {
    const char *title = json_is_string(value) ? json_string_value(value) : "";

    (void)detail;
    while (*title && !isalnum((unsigned char)*title)) {
        title++;
    }
    bool is_like_ours = strncasecmp(title, "hutch", strlen("hutch")) == 0 ||
                        strncasecmp(title, "let the sandbox", strlen("let the sandbox")) == 0;
    return take_with_prefix(sieve, is_like_ours ? SIEVE_LABEL : "", value);
}

static json_t *take_setting(struct sieve *sieve, const void *detail, json_t *value);
static json_t *take_choice(struct sieve *sieve, const void *detail, json_t *value);
static json_t *take_update(struct sieve *sieve, const void *detail, json_t *value);
static json_t *take_login(struct sieve *sieve, const void *detail, json_t *value);

/* clang-format off */
const struct field shape_empty[] = {{0}};

/* Modes and settings. */

static const struct field named[] = {
    {"id", sieve_text, FIELD_REQUIRED},
    {"name", sieve_text, FIELD_REQUIRED},
    {"description", sieve_text},
    {0}};

static const struct field modes[] = {
    {"currentModeId", sieve_text, FIELD_REQUIRED},
    {"availableModes", sieve_object, REQUIRED_LIST, named},
    {0}};

static const struct field choice[] = {
    {"value", sieve_text, FIELD_REQUIRED},
    {"name", sieve_text, FIELD_REQUIRED},
    {"description", sieve_text},
    {0}};

static const struct field choice_group[] = {
    {"group", sieve_text, FIELD_REQUIRED},
    {"name", sieve_text, FIELD_REQUIRED},
    {"options", sieve_object, REQUIRED_LIST, choice},
    {0}};

#define SETTING_FIELDS                    \
    {"id", sieve_text, FIELD_REQUIRED},   \
    {"name", sieve_text, FIELD_REQUIRED}, \
    {"description", sieve_text},          \
    {"category", sieve_text}

static const struct field select_setting[] = {
    SETTING_FIELDS,
    {"currentValue", sieve_text, FIELD_REQUIRED},
    {"options", take_choice, REQUIRED_LIST},
    {0}};

static const struct field boolean_setting[] = {
    SETTING_FIELDS,
    {"currentValue", sieve_flag, FIELD_REQUIRED},
    {0}};

static const struct variant settings[] = {
    {"select", select_setting},
    {"boolean", boolean_setting},
    {0}};

const struct field shape_options[] = {{"configOptions", take_setting, REQUIRED_LIST}, {0}};

/* Tool calls. */

static const struct field location[] = {
    {"path", sieve_path, FIELD_REQUIRED},
    {"line", sieve_count},
    {0}};

#define CALL_FIELDS                                                                               \
    {"toolCallId", take_with_prefix, FIELD_REQUIRED, SIEVE_CALL_PREFIX},                          \
    {"name", sieve_text},                                                                         \
    {"kind", sieve_word, 0, "read,edit,delete,move,search,execute,think,fetch,switch_mode,other"},\
    {"status", sieve_word, 0, "pending,in_progress,completed,failed"},                            \
    {"content", sieve_call_content, FIELD_LIST},                                                  \
    {"locations", sieve_object, FIELD_LIST, location},                                            \
    {"rawInput", sieve_data},                                                                     \
    {"rawOutput", sieve_data}

static const struct field call[] = {CALL_FIELDS, {"title", take_title, FIELD_REQUIRED}, {0}};
static const struct field call_update[] = {CALL_FIELDS, {"title", take_title}, {0}};

static const struct field answer[] = {
    {"optionId", sieve_text, FIELD_REQUIRED},
    {"name", take_with_prefix, FIELD_REQUIRED, SIEVE_LABEL},
    {"kind", sieve_word, FIELD_REQUIRED, "allow_once,allow_always,reject_once,reject_always"},
    {0}};

const struct field shape_permission[] = {
    {"sessionId", sieve_text, FIELD_REQUIRED},
    {"toolCall", sieve_object, FIELD_REQUIRED, call_update},
    {"options", sieve_object, REQUIRED_LIST, answer},
    {0}};

/* The other updates. */

static const struct field chunk[] = {
    {"content", sieve_block, FIELD_REQUIRED},
    {"messageId", sieve_text},
    {0}};

static const struct field plan_entry[] = {
    {"content", sieve_text, FIELD_REQUIRED},
    {"priority", sieve_word, FIELD_REQUIRED, "high,medium,low"},
    {"status", sieve_word, FIELD_REQUIRED, "pending,in_progress,completed"},
    {0}};

static const struct field plan[] = {{"entries", sieve_object, REQUIRED_LIST, plan_entry}, {0}};

static const struct field command_input[] = {{"hint", sieve_text, FIELD_REQUIRED}, {0}};

static const struct field command[] = {
    {"name", sieve_text, FIELD_REQUIRED},
    {"description", sieve_text, FIELD_REQUIRED},
    {"input", sieve_object, 0, command_input},
    {0}};

static const struct field commands[] = {
    {"availableCommands", sieve_object, REQUIRED_LIST, command},
    {0}};

static const struct field mode[] = {{"currentModeId", sieve_text, FIELD_REQUIRED}, {0}};

static const struct field session_info[] = {
    {"title", sieve_text, FIELD_NULLABLE},
    {"updatedAt", sieve_text, FIELD_NULLABLE},
    {0}};

static const struct field cost[] = {
    {"amount", sieve_number, FIELD_REQUIRED},
    {"currency", sieve_text, FIELD_REQUIRED},
    {0}};

static const struct field context_usage[] = {
    {"used", sieve_count, FIELD_REQUIRED},
    {"size", sieve_count, FIELD_REQUIRED},
    {"cost", sieve_object, 0, cost},
    {0}};

static const struct variant updates[] = {
    {"agent_message_chunk", chunk},
    {"agent_thought_chunk", chunk},
    {"user_message_chunk", chunk},
    {"tool_call", call},
    {"tool_call_update", call_update},
    {"plan", plan},
    {"available_commands_update", commands},
    {"current_mode_update", mode},
    {"config_option_update", shape_options},
    {"session_info_update", session_info},
    {"usage_update", context_usage},
    {0}};

const struct field shape_update[] = {
    {"sessionId", sieve_text, FIELD_REQUIRED},
    {"update", take_update, FIELD_REQUIRED},
    {0}};

/* Results. */

static const struct field prompt_capabilities[] = {
    {"image", sieve_flag},
    {"audio", sieve_flag},
    {"embeddedContext", sieve_flag},
    {0}};

static const struct field session_capabilities[] = {
    {"list", sieve_object, 0, shape_empty},
    {"resume", sieve_object, 0, shape_empty},
    {"fork", sieve_object, 0, shape_empty},
    {"close", sieve_object, 0, shape_empty},
    {"delete", sieve_object, 0, shape_empty},
    {"additionalDirectories", sieve_object, 0, shape_empty},
    {0}};

static const struct field auth_capabilities[] = {{"logout", sieve_object, 0, shape_empty}, {0}};

static const struct field capabilities[] = {
    {"loadSession", sieve_flag},
    {"promptCapabilities", sieve_object, 0, prompt_capabilities},
    {"sessionCapabilities", sieve_object, 0, session_capabilities},
    {"auth", sieve_object, 0, auth_capabilities},
    {0}};

static const struct field implementation[] = {
    {"name", sieve_text, FIELD_REQUIRED},
    {"title", sieve_text},
    {"version", sieve_text, FIELD_REQUIRED},
    {0}};

const struct field shape_initialized[] = {
    {"protocolVersion", sieve_count, FIELD_REQUIRED},
    {"agentCapabilities", sieve_object, 0, capabilities},
    {"authMethods", take_login, FIELD_LIST},
    {"agentInfo", sieve_object, 0, implementation},
    {0}};

const struct field shape_new_session[] = {
    {"sessionId", sieve_text, FIELD_REQUIRED},
    {"modes", sieve_object, 0, modes},
    {"configOptions", take_setting, FIELD_LIST},
    {0}};

const struct field shape_old_session[] = {
    {"modes", sieve_object, 0, modes},
    {"configOptions", take_setting, FIELD_LIST},
    {0}};

static const struct field listed_session[] = {
    {"sessionId", sieve_text, FIELD_REQUIRED},
    {"cwd", sieve_path, FIELD_REQUIRED},
    {"additionalDirectories", sieve_path, FIELD_LIST},
    {"title", sieve_text},
    {"updatedAt", sieve_text},
    {0}};

const struct field shape_sessions[] = {
    {"sessions", sieve_object, REQUIRED_LIST, listed_session},
    {"nextCursor", sieve_text},
    {0}};

static const struct field token_usage[] = {
    {"totalTokens", sieve_count, FIELD_REQUIRED},
    {"inputTokens", sieve_count, FIELD_REQUIRED},
    {"outputTokens", sieve_count, FIELD_REQUIRED},
    {"thoughtTokens", sieve_count},
    {"cachedReadTokens", sieve_count},
    {"cachedWriteTokens", sieve_count},
    {0}};

const struct field shape_stop[] = {
    {"stopReason", sieve_word, FIELD_REQUIRED,
     "end_turn,max_tokens,max_turn_requests,refusal,cancelled"},
    {"usage", sieve_object, 0, token_usage},
    {0}};
/* clang-format on */

static json_t *take_setting(struct sieve *sieve, const void *detail, json_t *value) {
    (void)detail;
    return sieve_variant(sieve, "type", settings, value);
}

static json_t *take_choice(struct sieve *sieve, const void *detail, json_t *value) {
    (void)detail;
    return sieve_object(sieve, json_object_get(value, "group") ? choice_group : choice, value);
}

static json_t *take_update(struct sieve *sieve, const void *detail, json_t *value) {
    (void)detail;
    return sieve_variant(sieve, "sessionUpdate", updates, value);
}

/* For any other type, the editor starts hutch anew with arguments or variables that the agent has
 * chosen. Before there were types, a whole command came in `_meta`. */
static json_t *take_login(struct sieve *sieve, const void *detail, json_t *value) {
    struct span type = json_get_span(value, "type");

    (void)detail;
    return type.len == 0 || span_is(type, "agent") ? sieve_object(sieve, named, value) : NULL;
}
