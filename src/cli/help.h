/*
 * help.h - the text of --help, made from the tables of commands and options.
 */
#pragma once

#include "cli/command.h"

#define HELP_SUMMARY "an AI agent whose commands run in a sandbox, made for one conversation"

/* The man pages print the same lists in a layout of their own. */
struct help_layout {
    void (*heading)(const char *title);
    void (*row)(const char *term, const char *text);
};

void help_list_commands(const struct help_layout *layout);

/* With no command, the options of the overview. */
void help_list_options(const struct help_layout *layout, const struct command *command);

void help_list_keys(const struct help_layout *layout);

void help_overview(void);

void help_command(const struct command *command);
