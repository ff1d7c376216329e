/*
 * value.c - an option's value: from text, checked, into its member of the settings.
 */
#include <ctype.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/url.h"
#include "config/network.h"
#include "core/mem.h"

#define LIST_ITEMS_MAX 2000 /* each of a project's items is weighed against all before it */

int option_choice(const struct option *option, const char *text) {
    struct span choices = span_of(option->value), choice;

    for (int place = 0; span_split(&choices, '|', &choice); place++) {
        if (span_is(choice, text)) {
            return place;
        }
    }
    return -1;
}

static bool parse_number(const char *text, double *out) {
    char *end;

    *out = strtod(text, &end);
    return end != text && *end == '\0' && *out >= 0 && *out <= 1e9;
}

/* As Docker reads them, the units are powers of 1024 however they are spelled. */
static bool parse_size(const char *text, uint64_t *out) {
    static const char units[] = "kmgt";
    char *end;
    double number = strtod(text, &end);

    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    struct span rest = span_of(unit ? end + 1 : end);
    number *= unit ? (double)(UINT64_C(1) << 10 * (unit - units + 1)) : 1;
    if (!(number >= MIB && number < 1e18) || strpbrk(text, "xX") ||
        !(rest.len == 0 || span_is_nocase(rest, "b") || (unit && span_is_nocase(rest, "ib")))) {
        return false;
    }
    *out = (uint64_t)number;
    return true;
}

static bool is_web_url(const char *text) {
    struct url url;

    return url_parse(span_of(text), &url) && url_is_web(&url);
}

static bool is_token(const char *text) {
    while (*text > ' ' && *text < 0x7f) {
        text++;
    }
    return *text == '\0';
}

/* It becomes part of a folder's name, and stands before the colon in `hutch cp NAME:PATH`. */
int option_check_workspace(const char *name, struct err *e) {
    enum {
        NAME_LENGTH_MAX = 64
    };
    const char *end = name;

    while (isalnum((unsigned char)*end) || (end > name && *end && strchr("._-", *end))) {
        end++;
    }
    if (*end || end == name || end - name > NAME_LENGTH_MAX) {
        return err_set(e, -EINVAL,
                       "must be 1 to %d letters, digits, dots, dashes or underscores, the first a "
                       "letter or a digit, not \"%.80s\"",
                       NAME_LENGTH_MAX, name);
    }
    return strcmp(name, "all") != 0
               ? 0
               : err_set(e, -EINVAL,
                         "must not be \"all\", which `hutch sandbox stop` takes for every one");
}

int option_check_kube_name(const char *name, struct err *e) {
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-");

    if (name[len] || len == 0 || len > 253 || strchr(".-", *name) || strchr(".-", name[len - 1])) {
        return err_set(e, -EINVAL,
                       "must be lowercase letters and digits, with dashes or dots between them, "
                       "not \"%.80s\"",
                       name);
    }
    return 0;
}

static int check_text(const struct option *option, const char *text, struct err *e) {
    if (*text == '\0') {
        return err_set(e, -EINVAL, "must not be empty");
    }
    if (option->type == OPTION_CHOICE && option_choice(option, text) < 0) {
        return err_set(e, -EINVAL, "must be one of %s, not \"%s\"", option->value, text);
    }
    if (option->type == OPTION_URL && !is_web_url(text)) {
        return err_set(e, -EINVAL,
                       "must be a URL such as http://localhost:1234/v1, with no password in it");
    }
    if (option->type == OPTION_KEY && !is_token(text)) {
        return err_set(e, -EINVAL, "must be one word of printable ASCII; copy the key again");
    }
    return option->check ? option->check(text, e) : 0;
}

static int add_item(struct strv *list, const char *text, struct err *e) {
    if (list->count == LIST_ITEMS_MAX) {
        return err_set(e, -EINVAL, "may have at most %d items in all; leave some out",
                       LIST_ITEMS_MAX);
    }
    strv_add(list, text);
    return 0;
}

static int store(const struct option *option, void *member, const char *text, struct err *e) {
    uint64_t count;
    double number;

    switch (option->type) {
    case OPTION_SWITCH:
        *(bool *)member = true;
        return 0;
    case OPTION_COUNT:
        if (!span_number(span_of(text), 10, &count) || count == 0 || count > INT32_MAX) {
            return err_set(e, -EINVAL, "must be a whole number from 1 up, not \"%s\"", text);
        }
        *(uint64_t *)member = count;
        return 0;
    case OPTION_SIZE:
        return parse_size(text, member)
                   ? 0
                   : err_set(e, -EINVAL, "must be a size such as 512m or 2g, not \"%s\"", text);
    case OPTION_SHARE:
        if (!parse_number(text, &number) || number < 0.01) {
            return err_set(e, -EINVAL, "must be a number from 0.01 up, not \"%s\"", text);
        }
        *(double *)member = number;
        return 0;
    case OPTION_NUMBER:
        if (!parse_number(text, &number)) {
            return err_set(e, -EINVAL, "must be a number from 0 up, not \"%s\"", text);
        }
        *(double *)member = number;
        return 0;
    case OPTION_SECONDS:
        if (!parse_number(text, &number) || number == 0) {
            return err_set(e, -EINVAL, "must be a number of seconds above 0, not \"%s\"", text);
        }
        *(int64_t *)member = MAX((int64_t)(number * 1000), 1);
        return 0;
    default:
        if (check_text(option, text, e) < 0) {
            return e->code;
        }
        if (option_is_list(option)) {
            return add_item(member, text, e);
        }
        *(const char **)member = text;
        return 0;
    }
}

/* A source with a colon in it is PATH:LINE. */
static char *resolve_path(struct span path, const char *source) {
    const char *slash = strchr(source, ':') ? strrchr(source, '/') : NULL;
    struct span folder = {source, slash ? (size_t)(slash + 1 - source) : 0};

    if (path.len == 0 || span_starts(path, "/")) {
        return xmemdup(path.ptr, path.len);
    }
    if (span_skip(&path, "~/")) {
        SCOPED(mem) char *home = paths_home();
        return xasprintf("%s/%.*s", home, SPAN_ARG(path));
    }
    SCOPED(mem) char *cwd = span_starts(folder, "/") ? NULL : getcwd(NULL, 0);
    return xasprintf("%s%s%.*s%.*s", cwd ? cwd : "", cwd ? "/" : "", SPAN_ARG(folder),
                     SPAN_ARG(path));
}

/* Two flags, two variables, or two lines of one file. */
static bool is_same_source(const char *a, const char *b) {
    const char *a_line = strrchr(a, ':'), *b_line = strrchr(b, ':');

    if (!a_line || !b_line) {
        return !a_line && !b_line && (*a == '-') == (*b == '-');
    }
    return a_line - a == b_line - b && memcmp(a, b, (size_t)(a_line - a)) == 0;
}

void option_unset(const struct option *option, struct settings *settings) {
    void *member = (char *)settings + option->offset;

    if (option_is_list(option)) {
        strv_drop(member);
    } else {
        *(const char **)member = NULL;
    }
    free(mem_take(&settings->given[option - options].text));
    free(mem_take(&settings->given[option - options].source));
}

static int displace_rival(const struct option *option, struct settings *settings,
                          const char *source, struct err *e) {
    for (size_t row = 0; option->rival && row < option_count; row++) {
        const char *theirs = settings->given[row].source;
        if (!theirs || strcmp(options[row].name, option->rival) != 0) {
            continue;
        }
        if (is_same_source(source, theirs)) {
            return err_set(e, -EINVAL, "cannot be given together with %s; keep one of them",
                           theirs);
        }
        option_unset(&options[row], settings);
    }
    return 0;
}

int option_set(const struct option *option, struct settings *settings, const char *text,
               const char *source, struct err *e) {
    /* Pasted values bring spaces along, and variables from a Windows file a carriage return. A
     * path or a command is taken as it is. */
    bool verbatim = (option->type == OPTION_LIST && !option->check) ||
                    (option->type == OPTION_TEXT && !option->keys[0]);
    struct span value = verbatim ? span_of(text) : span_trim(span_of(text));
    bool is_path = option->type == OPTION_PATH || option->type == OPTION_PATHS;
    SCOPED(mem) char *copy = is_path ? resolve_path(value, source) : xmemdup(value.ptr, value.len);
    size_t row = (size_t)(option - options);

    for (char *c = copy; option->type == OPTION_CHOICE && *c; c++) {
        *c = (char)tolower((unsigned char)*c);
    }
    if (displace_rival(option, settings, source, e) < 0 ||
        store(option, (char *)settings + option->offset, copy, e) < 0) {
        return e->code;
    }
    if (option->check == network_check_allow || option->check == network_check_deny) {
        network_note_group(settings, copy, source);
    }
    free(settings->given[row].text);
    free(settings->given[row].source);
    settings->given[row].text = mem_take(&copy);
    settings->given[row].source = xstrdup(source);
    return 0;
}
