#include "runtime/docker/dockerignore.h"

#include "core/buf.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "fs/glob.h"

/* `rule` is its sign and then "/PART" for each part so far. */
static void add_part(struct buf *rule, struct span part) {
    const char *last = strrchr(buf_text(rule), '/');

    if (span_is(part, "..") && last && strcmp(last, "/..") != 0) {
        buf_truncate(rule, (size_t)(last - rule->ptr));
    } else if (span_starts(part, "**") && part.len > 2) {
        buf_printf(rule, "/**/%.*s", SPAN_ARG(span_after(part, 1))); /* as in **.log */
    } else if (part.len > 0 && !span_is(part, ".")) {
        buf_printf(rule, "/%.*s", SPAN_ARG(part));
    }
}

void dockerignore_parse(struct span text, struct strv *rules) {
    span_skip(&text, UTF8_BOM);
    for (struct span line, part; span_split(&text, '\n', &line);) {
        SCOPED(buf) struct buf rule = BUF_INIT(4 * line.len + 2);
        if (span_starts(line, "#")) {
            continue;
        }
        line = span_trim(line);
        buf_add_char(&rule, span_skip(&line, "!") ? '+' : '-');
        for (line = span_trim(line); span_split(&line, '/', &part);) {
            add_part(&rule, part);
        }
        if (rule.len > 1) {
            strv_push(rules, xasprintf("%c%s", *rule.ptr, rule.ptr + 2));
        }
    }
}

static bool covers(struct span pattern, const char *path) {
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (glob_match_plain(pattern, (struct span){path, (size_t)(end - path)},
                             GLOB_UNIT_CHARACTER)) {
            return true;
        }
    }
    return false;
}

bool dockerignore_excludes(const struct strv *rules, const char *path) {
    for (size_t i = rules->count; i-- > 0;) {
        if (covers(span_of(rules->items[i] + 1), path)) {
            return *rules->items[i] == '-';
        }
    }
    return false;
}

/* Whether the slash after `part` may be escaped or in a class. */
static bool may_be_cut(struct span part) {
    return span_ends(part, "\\") || memchr(part.ptr, '[', part.len);
}

static bool leads_into(struct span pattern, struct span folder) {
    for (struct span wanted, name; span_split(&folder, '/', &name);) {
        if (!span_split(&pattern, '/', &wanted)) {
            return false;
        }
        if (span_is(wanted, "**") || (pattern.len > 0 && may_be_cut(wanted))) {
            return true;
        }
        if (!glob_match_plain(wanted, name, GLOB_UNIT_CHARACTER)) {
            return false;
        }
    }
    return pattern.len > 0;
}

bool dockerignore_may_reach_into(const struct strv *rules, const char *folder) {
    for (size_t i = 0; i < rules->count; i++) {
        if (*rules->items[i] == '+' && leads_into(span_of(rules->items[i] + 1), span_of(folder))) {
            return true;
        }
    }
    return false;
}
