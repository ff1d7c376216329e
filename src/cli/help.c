#include "cli/help.h"

#include "core/mem.h"

#define WIDTH 80
#define HELP_COLUMN 30

static const struct {
    unsigned groups;
    const char *title;
} sections[] = {
    {OPTIONS_SANDBOX, "Sandbox"},
    {OPTIONS_NETWORK | OPTIONS_IMAGES, "Network"},
    {OPTIONS_MODEL, "Model"},
    {OPTIONS_EXTEND, "Instructions and tools"},
    {OPTIONS_AGENT | OPTIONS_TIME, "Limits"},
    {OPTIONS_TASK | OPTIONS_JSON, "Input and output"},
    {OPTIONS_RESUME | OPTIONS_STORED, "Conversations"},
    {OPTIONS_DIFF | OPTIONS_APPLY | OPTIONS_UNDO, "Changes"},
    {OPTIONS_RUNNING, "A running sandbox"},
    {OPTIONS_TRUST, "Trust"},
    {OPTIONS_GENERAL, "General"},
};

static void print_row(const char *term, const char *text) {
    struct span rest = span_of(text), word;
    size_t column = (size_t)printf("  %-*s", HELP_COLUMN - 3, term);

    while (span_split(&rest, ' ', &word)) {
        if (column + 1 + word.len > WIDTH || (word.ptr == text && column >= HELP_COLUMN)) {
            column = (size_t)printf("\n%*s", HELP_COLUMN - 1, "") - 1;
        }
        column += (size_t)printf(" %.*s", SPAN_ARG(word));
    }
    putchar('\n');
}

static void print_option(const struct option *option) {
    char letter[5] = "";

    if (option->letter) {
        snprintf(letter, sizeof letter, "-%c, ", option->letter);
    }
    SCOPED(mem)
    char *term = xasprintf("%s--%s%s%s", letter, option->name, option->value ? " " : "",
                           option->value ? option->value : "");
    SCOPED(mem)
    char *text = option->fallback ? xasprintf("%s (default: %s)", option->help, option->fallback)
                                  : xstrdup(option->help);
    print_row(term, text);
}

static void print_options(unsigned groups) {
    unsigned earlier = 0;

    for (size_t i = 0; i < COUNT(sections); i++) {
        unsigned shown = sections[i].groups & (groups | OPTIONS_GENERAL);
        if (shown) {
            printf("\n%s:\n", sections[i].title);
        }
        for (const struct option *option = options; option < options + option_count; option++) {
            if ((option->groups & shown) && !(option->groups & earlier) && option_is_flag(option)) {
                print_option(option);
            }
        }
        earlier |= shown;
    }
}

static void print_keys(void) {
    puts("\nConfig keys, and their variables:");
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->keys[0]) {
            SCOPED(mem) char *names = option_variable(option);
            for (size_t i = 0; i < COUNT(option->variables) && option->variables[i]; i++) {
                SCOPED(mem) char *so_far = names;
                names = xasprintf("%s, %s", so_far, option->variables[i]);
            }
            print_row(option->keys[0], names);
        }
    }
}

void help_overview(const struct command *const *commands) {
    unsigned groups = 0;

    puts("hutch is an AI agent whose commands run in a sandbox, made for one conversation.\n\n"
         "Usage: hutch [COMMAND] [OPTION...]\n\nCommands:");
    for (; *commands; commands++) {
        const struct command *command = *commands;
        SCOPED(mem)
        char *term = xasprintf("%s %s", command->name, command->operands ? command->operands : "");
        print_row(term, command->summary);
        groups |= command->groups;
    }
    print_options(groups);
    puts("\n`hutch COMMAND --help` shows what one command takes.");
}

void help_command(const struct command *command) {
    printf("hutch %s: %s\n\nUsage: hutch %s [OPTION...]%s%s\n", command->name, command->summary,
           command->name, command->operands ? " " : "", command->operands ? command->operands : "");
    print_options(command->groups);
    if (command->lists_keys) {
        print_keys();
    }
    if (command->details) {
        printf("\n%s\n", command->details);
    }
}
