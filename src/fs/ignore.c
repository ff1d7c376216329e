#include "fs/ignore.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "fs/glob.h"

struct ignore_rule {
    char *pattern;
    size_t len;
    size_t plain_head, plain_tail; /* bytes at each end that stand for themselves */
    bool negated;
    bool folders_only;
    bool anchored; /* to the file's folder; otherwise it is matched against base names */
};

/* A space after a backslash stays. */
static struct span without_trailing_spaces(struct span line) {
    size_t len = 0;

    for (size_t i = 0; i < line.len; i++) {
        if (line.ptr[i] != ' ') {
            i += line.ptr[i] == '\\';
            len = i + 1;
        }
    }
    return span_head(line, len);
}

static void measure_plain_ends(struct ignore_rule *rule) {
    rule->plain_head = strcspn(rule->pattern, "*?[\\");

    /* A slash ends the tail too, since the one after a "**" may match nothing. */
    while (rule->plain_tail < rule->len &&
           !strchr("*?]\\/", rule->pattern[rule->len - 1 - rule->plain_tail])) {
        rule->plain_tail++;
    }
}

static void add_line(struct ignore *ignore, struct span line) {
    struct ignore_rule rule = {0};

    line.len -= span_ends(line, "\r");
    line.len = strnlen(line.ptr, line.len);
    if (span_starts(line, "#")) {
        return;
    }
    line = without_trailing_spaces(line);
    rule.negated = span_skip(&line, "!");
    rule.folders_only = span_ends(line, "/");
    line.len -= rule.folders_only;
    rule.anchored = memchr(line.ptr, '/', line.len) != NULL;
    span_skip(&line, "/");
    if (line.len == 0) {
        return;
    }
    rule.pattern = xmemdup(line.ptr, line.len);
    rule.len = line.len;
    measure_plain_ends(&rule);
    ignore->rules = xgrow(ignore->rules, ignore->count, sizeof rule);
    ignore->rules[ignore->count++] = rule;
}

void ignore_add(struct ignore *ignore, struct span text) {
    span_skip(&text, UTF8_BOM);
    for (struct span line; span_split(&text, '\n', &line);) {
        add_line(ignore, line);
    }
}

/* Every rule meets every file, and nearly all of them differ in their first or last byte. */
static bool plain_ends_match(const struct ignore_rule *rule, struct span subject) {
    if (subject.len < MAX(rule->plain_head, rule->plain_tail)) {
        return false;
    }
    for (size_t i = 0; i < rule->plain_head; i++) {
        if (subject.ptr[i] != rule->pattern[i]) {
            return false;
        }
    }
    for (size_t back = 1; back <= rule->plain_tail; back++) {
        if (subject.ptr[subject.len - back] != rule->pattern[rule->len - back]) {
            return false;
        }
    }
    return true;
}

enum ignore_verdict ignore_judge(const struct ignore *ignore, struct span path, bool is_folder) {
    const char *slash = memrchr(path.ptr, '/', path.len);
    struct span name = span_after(path, slash ? (size_t)(slash + 1 - path.ptr) : 0);

    for (size_t i = ignore->count; i-- > 0;) {
        const struct ignore_rule *rule = &ignore->rules[i];
        struct span subject = rule->anchored ? path : name;

        if ((is_folder || !rule->folders_only) && plain_ends_match(rule, subject) &&
            glob_match_plain((struct span){rule->pattern, rule->len}, subject, GLOB_UNIT_BYTE)) {
            return rule->negated ? IGNORE_INCLUDED : IGNORE_EXCLUDED;
        }
    }
    return IGNORE_UNDECIDED;
}

/* A reader takes away one BOM, and one CR from each line. These shield a pattern's own. */
void ignore_write(const struct ignore *ignore, struct buf *out) {
    buf_add_text(out, UTF8_BOM);
    for (size_t i = 0; i < ignore->count; i++) {
        const struct ignore_rule *rule = &ignore->rules[i];
        buf_printf(out, "%s%s%s%s\r\n", rule->negated ? "!" : "", rule->anchored ? "/" : "",
                   rule->pattern, rule->folders_only ? "/" : "");
    }
}

void ignore_drop(struct ignore *ignore) {
    for (size_t i = 0; i < ignore->count; i++) {
        free(ignore->rules[i].pattern);
    }
    free(ignore->rules);
    *ignore = (struct ignore){0};
}
