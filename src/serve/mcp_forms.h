/*
 * mcp_forms.h - our tools, results and questions in MCP's JSON, as both eras have it. No I/O.
 */
#pragma once

#include "serve/workshop.h"

/* The `tools` of a list. */
json_t *mcp_form_tools(const struct workshop *workshop);

json_t *mcp_form_result(const struct chore *chore);

/* Takes a result, and adds what the stateless era wants in each. */
json_t *mcp_form_stateless(json_t *result, const char *type);

/* Whether a client with these capabilities can put a form to its user. */
bool mcp_form_is_welcome(const json_t *capabilities);

/* The params of an elicitation/create, and what its result comes to. All but a plain yes is a no,
 * and `reply` may be NULL. */
json_t *mcp_form_network_question(const char *target);
enum gate_answer mcp_form_network_answer(const json_t *reply);
json_t *mcp_form_approval_question(const struct tool_call *call);
struct approval mcp_form_approval(const json_t *reply);
