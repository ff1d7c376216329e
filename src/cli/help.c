#include "cli/help.h"

#include "core/mem.h"

#define WIDTH 80
#define HELP_COLUMN 30

/* Options of the commands that start no conversation. The overview leaves them out. */
#define ERRAND_GROUPS                                                                 \
    (OPTIONS_PROJECT | OPTIONS_STORED | OPTIONS_DIFF | OPTIONS_APPLY | OPTIONS_UNDO | \
     OPTIONS_WORKSPACES | OPTIONS_IMAGES | OPTIONS_PRUNE | OPTIONS_RUNNING | OPTIONS_TRUST)

static const struct {
    unsigned groups;
    const char *title;
} sections[] = {
    {ERRAND_GROUPS, "Options"},
    {OPTIONS_SANDBOX, "Sandbox"},
    {OPTIONS_NETWORK | OPTIONS_IMAGES, "Network"},
    {OPTIONS_MODEL, "Model"},
    {OPTIONS_EXTEND, "Instructions and tools"},
    {OPTIONS_AGENT | OPTIONS_TIME, "Limits"},
    {OPTIONS_TOOLS, "Tools"},
    {OPTIONS_TASK | OPTIONS_JSON, "Input and output"},
    {OPTIONS_RESUME, "Conversations"},
    {OPTIONS_BATCH, "Batches"},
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

static void print_heading(const char *title) {
    printf("\n%s:\n", title);
}

static const struct help_layout plain = {print_heading, print_row};

static void list_option(const struct help_layout *layout, const struct option *option,
                        const char *help) {
    char letter[5] = "";

    if (option->letter) {
        snprintf(letter, sizeof letter, "-%c, ", option->letter);
    }
    SCOPED(mem)
    char *term = xasprintf("%s--%s%s%s", letter, option->name, option->value ? " " : "",
                           option->value ? option->value : "");
    SCOPED(mem)
    char *text =
        option->fallback ? xasprintf("%s (default: %s)", help, option->fallback) : xstrdup(help);
    layout->row(term, text);
}

static unsigned overview_groups(void) {
    unsigned groups = 0;

    for (size_t i = 0; commands[i]; i++) {
        groups |= commands[i]->groups;
    }
    return groups & ~(unsigned)ERRAND_GROUPS;
}

void help_list_options(const struct help_layout *layout, const struct command *command) {
    unsigned groups = command ? command->groups : overview_groups(), earlier = 0;

    for (size_t i = 0; i < COUNT(sections); i++) {
        unsigned shown = sections[i].groups & (groups | OPTIONS_GENERAL);
        size_t printed = 0;
        for (const struct option *option = options; option < options + option_count; option++) {
            if ((option->groups & shown) && !(option->groups & earlier) && option_is_flag(option)) {
                if (printed++ == 0) {
                    layout->heading(sections[i].title);
                }
                list_option(layout, option,
                            command ? command_explain(command, option) : option->help);
            }
        }
        earlier |= shown;
    }
}

void help_list_keys(const struct help_layout *layout) {
    layout->heading("Config keys, and their variables");
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->keys[0]) {
            SCOPED(mem) char *names = option_variable(option);
            for (size_t i = 0; i < COUNT(option->variables) && option->variables[i]; i++) {
                SCOPED(mem) char *so_far = names;
                names = xasprintf("%s, %s", so_far, option->variables[i]);
            }
            layout->row(option->keys[0], names);
        }
    }
}

void help_list_commands(const struct help_layout *layout) {
    for (size_t i = 0; commands[i]; i++) {
        const struct command *command = commands[i];
        SCOPED(mem)
        char *term = xasprintf("%s %s", command->name, command->operands ? command->operands : "");
        layout->row(term, command->summary);
    }
}

void help_overview(void) {
    puts("hutch is " HELP_SUMMARY ".\n\nUsage: hutch [COMMAND] [OPTION...]\n\nCommands:");
    help_list_commands(&plain);
    help_list_options(&plain, NULL);
    puts("\n`hutch COMMAND --help` shows what one command takes.");
}

void help_command(const struct command *command) {
    printf("hutch %s: %s\n\nUsage: hutch %s [OPTION...]%s%s\n", command->name, command->summary,
           command->name, command->operands ? " " : "", command->operands ? command->operands : "");
    help_list_options(&plain, command);
    if (command->lists_keys) {
        help_list_keys(&plain);
    }
    if (command->details) {
        printf("\n%s\n", command->details);
    }
}
