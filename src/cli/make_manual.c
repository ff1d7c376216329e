/*
 * The man pages: hutch(1), and one for each command. This program runs at build time, and writes
 * them into a folder from the same tables as --help.
 */
#include <ctype.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/help.h"
#include "core/fd.h"
#include "core/mem.h"

static const char description[] =
    "Each command and file operation of the model runs in a Docker container, in bare Linux "
    "namespaces or in a Kubernetes pod, which is destroyed after the conversation. The model sees "
    "the project, at /workspace, and reaches only the hosts that you allow. With no COMMAND, hutch "
    "starts a conversation.";

static void require(bool holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

/* Whatever it holds, roff takes it as text that can be typed back. */
static void print_text(struct span text) {
    fputs("\\&", stdout);
    for (size_t i = 0; i < text.len; i++) {
        static const char special[] = "\\-'`^~\"";
        static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
                                              "\\(ha", "\\(ti", "\\(dq"};
        const char *found = strchr(special, text.ptr[i]);
        found ? fputs(escapes[found - special], stdout) : putchar(text.ptr[i]);
    }
    putchar('\n');
}

static void print_prose(const char *text) {
    const size_t width = 56; /* so that a line fits 80 columns with its escapes */

    while (*text) {
        size_t len = strcspn(text, " ");
        while (text[len] && len + 1 + strcspn(text + len + 1, " ") <= width) {
            len += 1 + strcspn(text + len + 1, " ");
        }
        print_text(span_trim((struct span){text, len}));
        text += len + strspn(text + len, " ");
    }
}

static void print_heading(const char *title) {
    if (strcmp(title, "Options") != 0) { /* as the section itself is called */
        printf(".SS %s\n", title);
    }
}

static void print_row(const char *term, const char *text) {
    fputs(".TP\n.B ", stdout);
    print_text(span_trim(span_of(term)));
    print_prose(text);
}

static const struct help_layout roff = {print_heading, print_row};

/* Packagers set the variable so that two builds come out the same. */
static void format_date(char *date, size_t size) {
    const char *fixed = getenv("SOURCE_DATE_EPOCH");
    uint64_t seconds;
    time_t when = fixed && span_number(span_of(fixed), 10, &seconds) ? (time_t)seconds : time(NULL);
    struct tm day;

    require(gmtime_r(&when, &day) && strftime(date, size, "%F", &day), "SOURCE_DATE_EPOCH");
}

static void begin_page(const char *name, const char *summary, const char *usage) {
    SCOPED(mem) char *file = xasprintf("%s.1", name);
    char date[32];

    require(fflush(stdout) == 0 && freopen(file, "w", stdout), file);
    format_date(date, sizeof date);
    fputs(".TH ", stdout);
    for (const char *c = name; *c; c++) {
        putchar(toupper((unsigned char)*c));
    }
    printf(" 1 %s \"hutch " HUTCH_VERSION "\"\n.nh\n.ad l\n.SH NAME\n%s \\-\n", date, name);
    print_prose(summary);
    puts(".SH SYNOPSIS");
    print_prose(usage);
    puts(".SH DESCRIPTION");
}

static void write_overview(void) {
    begin_page("hutch", HELP_SUMMARY, "hutch [COMMAND] [OPTION...]");
    print_prose(description);
    puts(".SH COMMANDS");
    help_list_commands(&roff);
    puts(".SH OPTIONS");
    help_list_options(&roff, NULL);
    puts(".SH ENVIRONMENT");
    print_prose("hutch-config(1) lists the variables, and the keys of the config files.");
    puts(".SH FILES");
    print_row(".hutch/config.toml", "the project's settings; see hutch-trust(1)");
    print_row("~/.config/hutch", "your config.toml; follows $XDG_CONFIG_HOME and $HUTCH_HOME");
    print_row("~/.local/share/hutch", "conversations, snapshots, workspaces and images; follows "
                                      "$XDG_DATA_HOME and $HUTCH_HOME");
    puts(".SH SEE ALSO");
    for (size_t i = 0; commands[i]; i++) {
        printf(".BR hutch\\-%s (1)%s\n", commands[i]->name, commands[i + 1] ? "," : "");
    }
}

/* An indented line is a row, with two spaces or more between its term and its text. */
static void print_details(const char *details) {
    bool follows_row = false;

    for (struct span rest = span_of(details), line; span_split(&rest, '\n', &line);) {
        SCOPED(mem) char *text = xmemdup(line.ptr, line.len);
        bool is_row = *text == ' ';
        if (is_row) {
            char *gap = strstr(text + strspn(text, " "), "  ");
            if (gap) {
                *gap = '\0';
            }
            print_row(text, gap ? gap + 1 + strspn(gap + 1, " ") : "");
        } else {
            fputs(follows_row ? ".PP\n" : "", stdout);
            print_prose(text);
        }
        follows_row = is_row;
    }
}

static void write_command(const struct command *command) {
    SCOPED(mem) char *name = xasprintf("hutch-%s", command->name);
    SCOPED(mem)
    char *usage = xasprintf("hutch %s [OPTION...] %s", command->name,
                            command->operands ? command->operands : "");

    begin_page(name, command->summary, usage);
    print_details(command->details ? command->details : command->summary);
    puts(".SH OPTIONS");
    help_list_options(&roff, command);
    if (command->lists_keys) {
        puts(".SH ENVIRONMENT");
        help_list_keys(&roff);
    }
    puts(".SH SEE ALSO\n.BR hutch (1)");
}

int main(int argc, char *argv[]) {
    if (argc != 2) {
        fputs("usage: make_manual FOLDER\n", stderr);
        return 2;
    }
    require((mkdir(argv[1], 0755) == 0 || errno == EEXIST) && chdir(argv[1]) == 0, argv[1]);
    write_overview();
    for (size_t i = 0; commands[i]; i++) {
        write_command(commands[i]);
    }
    /* The build goes by the folder's time, which rewriting its files does not move. */
    require(fflush(stdout) == 0 && utimensat(AT_FDCWD, ".", NULL, 0) == 0, argv[1]);
    return 0;
}
