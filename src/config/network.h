/*
 * network.h - the network's options: what each may hold, and what they come to together.
 */
#pragma once

#include "config/option.h"
#include "gate/spec.h"

/* For the table of options. */
int network_check_allow(const char *text, struct err *e);
int network_check_deny(const char *text, struct err *e);
int network_check_member(const char *text, struct err *e);
int network_check_secret(const char *text, struct err *e);
int network_check_port(const char *text, struct err *e);

/* [HOSTPORT:]PORT */
bool network_parse_port(const char *text, struct port_spec *out);

/* Whether an item of --allow is one that denies. */
bool network_rule_denies(const char *text);

/* A group may be defined after it is used, so each use is noted, to be checked at the end. */
void network_note_group(struct settings *settings, const char *rule, const char *source);
int network_check_groups(const struct settings *settings, struct err *e);

/* Adds a list such as --allow or --deny as gate/rule.h takes it, with each group's members. */
void network_spell_out(const struct settings *settings, const struct strv *list, bool denies,
                       struct strv *rules);

/* The same for hosts that are given while a sandbox runs, which are checked first. Rules that deny
 * come first, or an exception would be open for a moment. `source` is for messages. */
int network_read_rules(const struct settings *settings, const struct strv *hosts, bool denies,
                       const char *source, struct strv *rules, struct err *e);

/* Copies the value of each secret from the environment to the settings, and withholds every
 * variable that has that value. */
void network_take_secrets(struct settings *settings);
