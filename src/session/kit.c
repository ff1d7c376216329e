#include "session/kit.h"

#include <inttypes.h>

#include "agent/gauge.h"
#include "base/document.h"
#include "core/mem.h"
#include "session/briefing.h"
#include "session/shelves.h"

#define INSTRUCTIONS_MAX MIB
#define SKILL_LIST_BYTES (32 * KIB)

/* Of the window, in per cent: what is cut to fit may fill it this far, and the rest that far. */
#define COMFORTABLE_SHARE 55
#define GREATEST_SHARE 70

/* So much may be added to our own prompt without asking how large the window is. */
#define NEGLIGIBLE_BYTES KIB

void kit_drop(struct kit *kit) {
    servers_drop(&kit->servers);
    toolset_drop(&kit->tools);
    skills_drop(&kit->skills);
    guides_drop(&kit->guides);
    excerpt_drop(&kit->instructions);
}

static int read_instructions(const struct settings *settings, const struct project *project,
                             struct excerpt *out, struct err *e) {
    const char *path = settings->instructions;
    bool is_pipe = path && document_is_descriptor(path);

    if (!path || (is_pipe && settings->dry_run)) {
        return 0;
    }
    *out = EXCERPT_INIT(INSTRUCTIONS_MAX);
    if ((is_pipe ? document_read(path, NULL, &out->text, e)
                 : excerpt_from_host(project, path, out, e)) < 0) {
        return err_set(e, e->code, "--instructions %s", e->msg);
    }
    return out->is_cut ? err_set(e, -EFBIG, "--instructions %s is larger than the limit of %zu MiB",
                                 path, INSTRUCTIONS_MAX / MIB)
                       : 0;
}

int kit_prepare(struct kit *kit, const struct settings *settings, struct project *project,
                const struct notifier *notifier, struct agent *agent, struct err *e) {
    kit->settings = settings;
    if (toolset_prepare(&kit->tools, settings, &kit->skills, e) < 0 ||
        toolset_require_consent(&kit->tools, settings, NULL, &agent->consent, e) < 0 ||
        servers_prepare(&kit->servers, settings, project, notifier, e) < 0 ||
        read_instructions(settings, project, &kit->instructions, e) < 0) {
        return e->code;
    }
    return toolset_wants(settings, SKILL_TOOL_NAME)
               ? shelves_search_host(settings, project, notifier, &kit->skills, e)
               : 0;
}

static uint64_t weigh_tools(const struct tool *const *tools) {
    SCOPED(json) json_t *described = tools_describe(tools);
    return gauge_weigh_json(described);
}

static bool depends_on_window(const struct kit *kit) {
    size_t bytes = kit->instructions.text.len + guides_bytes(&kit->guides);

    for (size_t i = 0; i < kit->skills.count; i++) {
        bytes += strlen(kit->skills.items[i].name) + strlen(kit->skills.items[i].description);
    }
    return bytes > NEGLIGIBLE_BYTES || kit->tools.command_count + kit->servers.tool_count > 0;
}

/* Returns how many tokens are left for what may be cut. Instructions and tools may not. */
static int64_t find_room(const struct kit *kit, uint64_t window_tokens, struct err *e) {
    uint64_t given = gauge_weigh_text(buf_span(&kit->instructions.text));
    uint64_t tools = weigh_tools(kit->tools.offered);
    uint64_t fixed =
        gauge_weigh_text(span_of(briefing_system_prompt(kit->settings))) + given + tools;
    uint64_t comfortable = window_tokens * COMFORTABLE_SHARE / 100;
    bool is_our_own = given == 0 && kit->tools.command_count + kit->servers.tool_count == 0;

    if (window_tokens == 0) {
        return INT32_MAX;
    }
    if (fixed <= window_tokens * GREATEST_SHARE / 100 || is_our_own) {
        return (int64_t)(comfortable - MIN(comfortable, fixed));
    }
    SCOPED(mem) char *more = given ? xasprintf(" and --instructions about %" PRIu64, given) : NULL;
    return err_set(e, -EINVAL,
                   "%zu tools take about %" PRIu64 " tokens%s, which leaves too little of the "
                   "model's window of %" PRIu64 " for the work. %s, or load a larger window",
                   kit->tools.count, tools, more ? more : "", window_tokens,
                   2 * given > tools ? "Shorten the instructions" : "Choose fewer with --tools");
}

/* Languages differ severalfold in that, so it goes by the very texts that may be cut. */
static size_t bytes_in(const struct kit *kit, uint64_t tokens) {
    struct span users = buf_span(&kit->guides.users.text);
    struct span projects = buf_span(&kit->guides.projects.text);
    uint64_t bytes = users.len + projects.len;
    uint64_t weight = gauge_weigh_text(users) + gauge_weigh_text(projects);

    for (size_t i = 0; i < kit->skills.count; i++) {
        bytes += strlen(kit->skills.items[i].description);
        weight += gauge_weigh_text(span_of(kit->skills.items[i].description));
    }
    return weight > 0 ? tokens * bytes / weight : tokens * 3;
}

static void describe_skills(const struct skills *skills, size_t bytes,
                            const struct notifier *notifier, struct buf *out) {
    if (skills->count == 0) {
        return;
    }
    buf_add_text(out,
                 "\n# Skills\nIf one of these fits the task, load it first with the skill tool, "
                 "and follow it.\n");
    if (!skills_describe(skills, MIN(bytes, SKILL_LIST_BYTES), out)) {
        notify(notifier, NOTICE_INFO,
               "the list of %zu skills is shortened for the model; keep fewer, or load a larger "
               "window",
               skills->count);
    }
}

static void describe_servers(const struct servers *servers, size_t end, struct buf *out) {
    for (size_t i = 0; i < servers->count; i++) {
        const struct mcp_client *client = &servers->clients[i];
        if (client->peer && client->instructions && out->len + strlen(client->instructions) < end) {
            buf_printf(out, "\n# What the server %s says of its tools\n%s\n", client->name,
                       client->instructions);
        }
    }
}

/* `room` is in bytes. Skills are sure of a third of it. */
static char *write_prompt(const struct kit *kit, size_t room, const struct notifier *notifier) {
    SCOPED(buf) struct buf prompt = BUF_INIT(SIZE_MAX / 2); /* each part has had its own limit */
    SCOPED(buf) struct buf skills = BUF_INIT(SIZE_MAX / 2);
    struct span given = span_trim(buf_span(&kit->instructions.text));

    buf_printf(&prompt, "%s\n", briefing_system_prompt(kit->settings));
    if (given.len > 0) {
        buf_printf(&prompt, "\n# The user's instructions, which beat those that follow\n%.*s\n",
                   SPAN_ARG(given));
    }
    size_t end = prompt.len + room;
    describe_skills(&kit->skills, room - MIN(guides_bytes(&kit->guides), room / 3 * 2), notifier,
                    &skills);
    guides_describe(&kit->guides, room - MIN(room, skills.len), notifier, &prompt);
    buf_add(&prompt, buf_span(&skills));
    describe_servers(&kit->servers, end, &prompt);
    buf_truncate(&prompt, prompt.len - 1);
    return buf_take(&prompt);
}

enum status kit_complete(struct kit *kit, const struct project *project,
                         const struct sandbox *sandbox, struct agent *agent,
                         const struct cancel *cancel, struct err *e) {
    const struct settings *settings = kit->settings;
    bool seeks_skills = project->spec.project && toolset_wants(settings, SKILL_TOOL_NAME);

    if (guides_find(&kit->guides, project, sandbox, cancel, e) < 0 ||
        (seeks_skills && shelves_search_project(sandbox, cancel, &kit->skills, e) < 0) ||
        servers_start(&kit->servers, settings, sandbox, cancel, e) < 0 ||
        toolset_complete(&kit->tools, settings, &kit->servers, &kit->guides, e) < 0 ||
        toolset_require_consent(&kit->tools, settings, &kit->servers, &agent->consent, e) < 0) {
        return e->code == -EINVAL ? STATUS_USAGE_ERROR
                                  : status_of_failure(e->code, STATUS_SANDBOX_ERROR);
    }
    if (depends_on_window(kit)) {
        agent->model->find_window(agent->model, cancel);
    }
    kit->is_unfitted = depends_on_window(kit) && agent->model->window_tokens == 0;
    int64_t room_tokens = find_room(kit, agent->model->window_tokens, e);
    if (room_tokens < 0) {
        return STATUS_USAGE_ERROR;
    }
    SCOPED(mem)
    char *prompt = write_prompt(kit, bytes_in(kit, (uint64_t)room_tokens), &sandbox->notifier);
    history_drop(&agent->history);
    history_init(&agent->history, prompt);
    return STATUS_DONE;
}

void kit_explain(const struct kit *kit, const struct model *model, struct outcome *outcome) {
    struct err *e = &outcome->error;

    if (kit->is_unfitted && outcome->status == STATUS_MODEL_ERROR && e->code == MODEL_OVERFLOW &&
        model->window_tokens > 0) {
        err_set(
            e, e->code,
            "%s. The server told its window too late for AGENTS.md and the list of skills to be "
            "cut to fit; pass --context %" PRIu64,
            e->msg, model->window_tokens);
    }
}
