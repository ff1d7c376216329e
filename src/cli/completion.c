#include "cli/completion.h"

#include "cli/command.h"
#include "cli/common.h"
#include "core/mem.h"

/* Stands for the unfinished word, so that the real parser can say what that word would be. */
#define CURSOR "\001"

static const unsigned char bash_script[] = {
#include "bash_script.h"
    0};
static const unsigned char zsh_script[] = {
#include "zsh_script.h"
    0};
static const unsigned char fish_script[] = {
#include "fish_script.h"
    0};

static const struct {
    const char *name;
    const unsigned char *script;
} shells[] = {{"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};

static void offer(const char *typed, struct span word, const char *meaning) {
    if (span_starts(word, typed)) {
        printf("%.*s%s%s\n", SPAN_ARG(word), meaning ? "\t" : "", meaning ? meaning : "");
    }
}

/* From "a|b|c". One in capitals stands for a value, and is no word to type. */
static void offer_choices(const char *typed, struct span choices) {
    puts("words");
    for (struct span choice; span_split(&choices, '|', &choice);) {
        if (choice.len > 0 && choice.ptr[0] >= 'a' && choice.ptr[0] <= 'z') {
            offer(typed, choice, NULL);
        }
    }
}

static void offer_values(const char *typed, const struct option *option) {
    struct span value = span_of(option->value ? option->value : "");

    if (span_is(value, "DIR")) {
        puts("folders");
    } else if (span_is(value, "FILE") || option == OPTION_OF(volumes)) {
        puts("files");
    } else {
        offer_choices(typed, value);
    }
}

static void offer_options(const char *typed, const struct command *command) {
    puts("words");
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option_is_flag(option) && command_takes(command, option)) {
            SCOPED(mem) char *flag = xasprintf("--%s", option->name);
            offer(typed, span_of(flag), command_explain(command, option));
        }
    }
}

static void offer_commands(const char *typed) {
    puts("words");
    for (size_t i = 0; commands[i]; i++) {
        offer(typed, span_of(commands[i]->name), commands[i]->summary);
    }
}

/* Goes by how the help writes the operands. */
static void offer_operands(const char *typed, const struct command *command, bool is_first) {
    static const char *const paths[] = {"FILE", "PATH", "FROM", "ARG"};
    const char *usage = command->operands ? command->operands : "";
    struct span first = {usage, strcspn(usage, " ")};

    if (is_first && strchr(usage, '|')) {
        offer_choices(typed, first);
        return;
    }
    if (is_first && strstr(usage, "CMD")) {
        puts("programs");
        return;
    }
    bool takes_paths = false;
    for (size_t i = 0; i < COUNT(paths); i++) {
        takes_paths |= strstr(usage, paths[i]) != NULL;
    }
    puts(takes_paths ? "files" : "words");
}

int completion_answer(char *words[], size_t count) {
    SCOPED(flags) struct flags flags = {0};
    const char *typed = words[count - 1], *equals = strchr(typed, '=');

    words[count - 1] = CURSOR;
    flags_parse(words, command_exec.name, &flags, &(struct err){0});
    if (flags.count > 0 && strcmp(flags.items[flags.count - 1].value, CURSOR) == 0) {
        offer_values(typed, flags.items[flags.count - 1].option);
        return 0;
    }
    bool asks_help = strcmp(*flags.words.items, "help") == 0;
    struct strv operands = strv_after(flags.words, asks_help);
    const struct command *command = operands.count > 1 ? command_find(*operands.items) : *commands;
    bool is_option = typed[0] == '-' && flags.literal_count == 0;

    if (!command) {
        puts("words");
    } else if (is_option && equals) {
        const struct option *option = flags_find(typed);
        option ? offer_values(equals + 1, option) : (void)puts("words");
    } else if (is_option) {
        offer_options(typed, command);
    } else if (operands.count == 1) {
        offer_commands(typed);
    } else {
        offer_operands(typed, command, operands.count == 2);
    }
    return 0;
}

static int run(const struct flags *flags, const struct settings *asked) {
    struct strv operands = strv_after(flags->words, 1);
    struct err e;

    (void)asked;
    for (size_t i = 0; i < COUNT(shells) && operands.count == 1; i++) {
        if (strcmp(*operands.items, shells[i].name) == 0) {
            return fputs((const char *)shells[i].script, stdout) < 0 || fflush(stdout) != 0;
        }
    }
    err_set(&e, -EINVAL, "name one shell: hutch completion %s", command_completion.operands);
    return cli_refuse(&e);
}

const struct command command_completion = {
    .name = "completion",
    .operands = "bash|zsh|fish",
    .summary = "print the script that lets a shell complete these commands",
    .details = "A package has installed these already. Otherwise, in the shell's start-up file:\n"
               "  bash   source <(hutch completion bash)\n"
               "  zsh    source <(hutch completion zsh)    # after compinit\n"
               "  fish   hutch completion fish | source",
    .run_unloaded = run,
};
