/*
 * The methods that search: list, glob and grep.
 *
 * Whatever the guest replies, a result has the documented types, and what a search finds lies
 * beneath the path that was searched, as far as its spelling goes.
 */
#include "core/mem.h"
#include "sandbox/files.h"
#include "serve/rpc/framing.h"
#include "serve/rpc/method.h"

#define FOUND_MAX 250000
#define LINE_BYTES_MAX MIB

/* The call's path without empty components and dots, to put names after: "" for the root. */
static char *make_prefix(const char *path) {
    SCOPED(buf) struct buf prefix = BUF_INIT(strlen(path));

    for (struct span rest = span_of(path), name; span_split(&rest, '/', &name);) {
        if (name.len > 0 && !span_is(name, ".")) {
            buf_add_char(&prefix, '/');
            buf_add(&prefix, name);
        }
    }
    return buf_take(&prefix);
}

/* Only grep may find the very path that it was given, and a listing holds plain names. */
static bool is_beneath(enum operation operation, const char *path) {
    for (struct span rest = span_of(path), name; span_split(&rest, '/', &name);) {
        if (name.len == 0 || span_is(name, ".") || span_is(name, "..")) {
            return false;
        }
    }
    return *path ? operation != OPERATION_LIST || !strchr(path, '/') : operation == OPERATION_GREP;
}

static json_t *show(enum operation operation, const char *prefix, const struct entry *entry) {
    if (operation == OPERATION_LIST) {
        return rpc_describe_entry(
            json_pack("{s:o}", "name", rpc_name_to_json(span_of(entry->path))), entry);
    }
    SCOPED(mem) char *path = xasprintf("%s%s%s", prefix, *entry->path ? "/" : "", entry->path);
    json_t *name = rpc_name_to_json(span_of(path));

    return operation == OPERATION_GLOB
               ? rpc_describe_entry(json_pack("{s:o}", "path", name), entry)
               : json_pack("{s:o, s:o, s:o}", "path", name, "line",
                           rpc_count_to_json(entry->number), "text",
                           json_text(span_head(entry->text, LINE_BYTES_MAX)));
}

/* Takes a pattern, and returns it as fs/glob.h spells it. */
static char *take_glob(char *pattern) {
    SCOPED(mem) char *given = pattern;

    return given && *given == '/' ? xasprintf("./%s", given + strspn(given, "/"))
                                  : mem_take(&given);
}

static void add_exclusions(const struct rpc_call *call, const char *prefix, struct strv *excluded) {
    const json_t *patterns = json_object_get(call->params, "exclude");

    for (size_t i = 0; i < json_array_size(patterns); i++) {
        strv_push(excluded, take_glob(rpc_name_from_json(json_array_get(patterns, i))));
    }
    if (!*prefix) {
        strv_add(excluded, "./{proc,sys,dev}"); /* endless, and nobody's files */
    }
}

/* `asked` has what is special to the operation. */
static int search(struct rpc_call *call, enum operation operation, struct search_request asked,
                  json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(mem) char *prefix = make_prefix(path);
    SCOPED(strv) struct strv excluded = {0};
    SCOPED(entries) struct entries found = {0};
    double seconds = json_number_value(json_object_get(call->params, "timeout"));

    if (operation != OPERATION_LIST) {
        add_exclusions(call, prefix, &excluded);
    }
    asked.path = path;
    asked.excluded = excluded;
    asked.entries_max = (uint32_t)MIN(rpc_call_count(call, "limit", FOUND_MAX), FOUND_MAX);
    asked.timeout_ms = seconds > 0 ? (uint64_t)(seconds * 1000) + 1 : 0;
    asked.flags |= SEARCH_DETAILED | (rpc_call_is_set(call, "ignored") ? SEARCH_IGNORED : 0U) |
                   (rpc_call_is_cleared(call, "hidden") ? SEARCH_PLAIN_DOTS : 0U);
    if (sandbox_search(&call->sandbox, operation, asked, &found, &call->cancel, e) < 0) {
        return e->code;
    }
    rpc_call_begin_list(call, operation == OPERATION_GREP ? "matches" : "entries");
    bool fits = true;
    for (size_t i = 0; fits && i < found.count; i++) {
        if (!is_beneath(operation, found.items[i].path)) {
            return request_malformed_reply(e);
        }
        fits = rpc_call_add_item(call, show(operation, prefix, &found.items[i]));
    }
    json_object_set_new(result, "truncated", json_boolean(found.more || !fits));
    return json_object_set_new(result, "unreadable", rpc_count_to_json(found.unreadable));
}

static int list(struct rpc_call *call, json_t *result, struct err *e) {
    return search(call, OPERATION_LIST, (struct search_request){0}, result, e);
}

const struct rpc_method rpc_list = {"list", list, {{"path", RPC_PATH}, {"limit", RPC_COUNT}}};

/* clang-format off */
#define SEARCH_PARAMETERS                                                  \
    {"path", RPC_PATH}, {"ignored", RPC_BOOLEAN}, {"hidden", RPC_BOOLEAN}, \
    {"exclude", RPC_TEXTS}, {"limit", RPC_COUNT}, {"timeout", RPC_SECONDS}
/* clang-format on */

static int find_names(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *pattern = take_glob(rpc_call_text(call, "pattern"));
    struct search_request asked = {
        .glob = pattern, .flags = rpc_call_is_set(call, "folders") ? 0 : SEARCH_NO_FOLDERS};

    return *pattern ? search(call, OPERATION_GLOB, asked, result, e)
                    : err_set(e, -EINVAL, "invalid glob: it is empty; * matches every name");
}

const struct rpc_method rpc_glob = {
    "glob", find_names, {{"pattern", RPC_TEXT, true}, {"folders", RPC_BOOLEAN}, SEARCH_PARAMETERS}};

static char *quote_for_regex(const char *text) {
    SCOPED(buf) struct buf quoted = BUF_INIT(2 * strlen(text));

    for (; *text; text++) {
        buf_add_text(&quoted, strchr("\\.+*?()|[]{}^$", *text) ? "\\" : "");
        buf_add_char(&quoted, *text);
    }
    return buf_take(&quoted);
}

static int find_lines(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *pattern = rpc_call_text(call, "pattern");
    SCOPED(mem) char *quoted = rpc_call_is_set(call, "literal") ? quote_for_regex(pattern) : NULL;
    SCOPED(mem) char *files = take_glob(rpc_call_text(call, "glob"));
    struct search_request asked = {
        .regex = quoted ? quoted : pattern, .glob = files, .text_max = LINE_BYTES_MAX};

    return search(call, OPERATION_GREP, asked, result, e);
}

const struct rpc_method rpc_grep = {
    "grep",
    find_lines,
    {{"pattern", RPC_TEXT, true}, {"glob", RPC_TEXT}, {"literal", RPC_BOOLEAN}, SEARCH_PARAMETERS},
};
