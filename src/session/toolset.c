#include "session/toolset.h"

#include "base/text.h"
#include "core/mem.h"
#include "tools/command.h"

#define NO_TOOLS "none"

/* A built-in tool, and after it the AGENTS.md of the folder that it has touched. */
struct guided {
    struct tool tool;
    const struct tool *plain;
    struct guides *guides;
};

void toolset_drop(struct toolset *toolset) {
    for (size_t i = 0; i < toolset->command_count; i++) {
        json_decref(toolset->commands[i].schema);
    }
    free(toolset->commands);
    free(toolset->guided);
}

bool toolset_wants(const struct settings *settings, const char *name) {
    return !settings->tools || option_has_name(settings->tools, span_of(name));
}

static void add_builtin_names(struct strv *names) {
    for (const struct tool *const *tool = tools_builtin; *tool; tool++) {
        strv_add(names, (*tool)->name);
    }
    strv_add(names, SKILL_TOOL_NAME);
}

void toolset_add_reserved_names(struct strv *names) {
    add_builtin_names(names);
    strv_add(names, NO_TOOLS);
}

static int refuse_name(const char *name, const struct strv *known, struct err *e) {
    SCOPED(buf) struct buf list = BUF_INIT(800);
    struct nearest nearest = {.word = name};

    for (size_t i = 0; i < known->count; i++) {
        nearest_offer(&nearest, known->items[i]);
        buf_printf(&list, "%s%s", i > 0 ? ", " : "", known->items[i]);
    }
    if (nearest.best) {
        return err_set(e, -EINVAL, "--tools: there is no tool \"%.80s\". Did you mean %s?", name,
                       nearest.best);
    }
    return err_set(e, -EINVAL, "--tools: there is no tool \"%.80s\". There are %s%s", name,
                   buf_text(&list), list.overflowed ? " and more" : "");
}

static bool awaits_server(const struct settings *settings, struct span name) {
    for (size_t i = 0; i < settings->extensions.count; i++) {
        const struct extension *extension = &settings->extensions.items[i];
        if (extension->kind == EXTENSION_MCP && servers_could_mean(extension->name, name)) {
            return true;
        }
    }
    return false;
}

/* Without `servers`, which have not started, whatever they might offer passes. */
static int check_wanted(const struct settings *settings, const struct servers *servers,
                        struct err *e) {
    SCOPED(strv) struct strv known = {0};
    struct span rest = span_of(settings->tools ? settings->tools : ""), name;

    add_builtin_names(&known);
    for (size_t i = 0; i < settings->extensions.count; i++) {
        strv_add(&known, settings->extensions.items[i].name);
    }
    for (size_t i = 0; servers && i < servers->tool_count; i++) {
        strv_add(&known, servers->tools[i]->tool.name);
    }
    while (option_next_name(&rest, &name)) {
        SCOPED(mem) char *text = xmemdup(name.ptr, name.len);
        if (!strv_has(&known, text) && !span_is(name, NO_TOOLS) &&
            (servers || !awaits_server(settings, name))) {
            return refuse_name(text, &known, e);
        }
    }
    return 0;
}

int toolset_prepare(struct toolset *toolset, const struct settings *settings, struct skills *skills,
                    struct err *e) {
    SCOPED(strv) struct strv taken = {0};

    toolset_add_reserved_names(&taken);
    toolset->skill = skill_tool(skills);
    for (size_t i = 0; i < settings->extensions.count; i++) {
        const struct extension *extension = &settings->extensions.items[i];
        if (strv_has(&taken, extension->name)) {
            return err_set(e, -EINVAL, "%s: the name in [%s] is taken by another tool; rename it",
                           extension->source, extension->key);
        }
        strv_add(&taken, extension->name);
        if (extension->kind == EXTENSION_TOOL) {
            toolset->commands =
                xgrow(toolset->commands, toolset->command_count, sizeof(struct tool));
            toolset->commands[toolset->command_count++] = command_tool(extension);
        }
    }
    return check_wanted(settings, NULL, e);
}

static int offer(struct toolset *toolset, const struct tool *tool, struct err *e) {
    if (tools_find(toolset->offered, tool->name)) {
        return err_set(e, -EINVAL,
                       "%s is the name of both a [tools] table and an MCP server's tool; rename "
                       "the table or the server",
                       tool->name);
    }
    if (toolset->count == TOOLSET_MAX) {
        return err_set(e, -EINVAL, "there are more than %d tools; choose some with --tools",
                       TOOLSET_MAX);
    }
    toolset->offered[toolset->count++] = tool;
    return 0;
}

static int run_guided(const struct tool_context *context, const json_t *arguments, struct buf *out,
                      struct err *e) {
    const struct guided *guided = context->tool->data;
    struct tool_context inner = *context;

    inner.tool = guided->plain;
    int r = guided->plain->run(&inner, arguments, out, e);
    if (r == 0) {
        guides_tell(guided->guides, context, arguments, out);
    }
    return r;
}

static void offer_builtin(struct toolset *toolset, const struct settings *settings,
                          struct guides *guides) {
    for (const struct tool *const *tool = tools_builtin; *tool; tool++) {
        if (toolset_wants(settings, (*tool)->name)) {
            toolset->offered[toolset->count++] = *tool;
        }
    }
    if (!guides || guides->folders.count == 0) {
        return;
    }
    toolset->guided = xcalloc(toolset->count + 1, sizeof *toolset->guided);
    for (size_t i = 0; i < toolset->count; i++) {
        struct guided *guided = &toolset->guided[i];
        *guided = (struct guided){*toolset->offered[i], toolset->offered[i], guides};
        guided->tool.run = run_guided;
        guided->tool.data = guided;
        toolset->offered[i] = &guided->tool;
    }
}

int toolset_complete(struct toolset *toolset, const struct settings *settings,
                     const struct servers *servers, struct guides *guides, struct err *e) {
    int r = check_wanted(settings, servers, e);

    offer_builtin(toolset, settings, guides);
    if (((const struct skills *)toolset->skill.data)->count > 0) {
        toolset->offered[toolset->count++] = &toolset->skill;
    }
    for (size_t i = 0; r == 0 && i < toolset->command_count; i++) {
        const struct tool *tool = &toolset->commands[i];
        r = toolset_wants(settings, tool->name) ? offer(toolset, tool, e) : 0;
    }
    for (size_t i = 0; r == 0 && servers && i < servers->tool_count; i++) {
        const struct served *served = servers->tools[i];
        if (toolset_wants(settings, served->client->name) ||
            toolset_wants(settings, served->tool.name)) {
            r = offer(toolset, &served->tool, e);
        }
    }
    return r;
}

static int ask_of_server(const struct servers *servers, const char *name, struct consent *consent,
                         struct err *e) {
    struct nearest nearest = {.word = name};
    bool has_run = false, is_known = false;

    for (size_t i = 0; i < servers->tool_count; i++) {
        const struct served *served = servers->tools[i];
        has_run |= servers_could_mean(served->client->name, span_of(name));
        nearest_offer(&nearest, served->tool.name);
        if (strcmp(name, served->client->name) == 0 || strcmp(name, served->tool.name) == 0) {
            strv_add(&consent->asked, served->tool.name);
            is_known = true;
        }
    }
    return is_known || !has_run
               ? 0
               : err_set(e, -EINVAL, "--ask: the server has no tool \"%.80s\"%s%s", name,
                         nearest.best ? "; the nearest is " : "", nearest.best ? nearest.best : "");
}

int toolset_require_consent(const struct toolset *toolset, const struct settings *settings,
                            const struct servers *servers, struct consent *consent, struct err *e) {
    SCOPED(mem)
    const struct tool **known =
        xcalloc(TOOLSET_MAX + toolset->command_count, sizeof(struct tool *));
    size_t count = 0;
    int r = 0;

    for (; tools_builtin[count]; count++) {
        known[count] = tools_builtin[count];
    }
    known[count++] = &toolset->skill;
    for (size_t i = 0; i < toolset->command_count; i++) {
        known[count++] = &toolset->commands[i];
    }
    for (size_t i = 0; i < settings->ask.count; i++) {
        for (struct span rest = span_of(settings->ask.items[i]), field;
             r == 0 && option_next_name(&rest, &field);) {
            SCOPED(mem) char *name = xmemdup(field.ptr, field.len);
            if (awaits_server(settings, field) && !tools_find(known, name)) {
                r = servers ? ask_of_server(servers, name, consent, e) : 0;
            } else if (!servers) {
                r = consent_require(consent, name, known, e);
            }
        }
    }
    return r;
}
