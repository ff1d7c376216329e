#include "config/option.h"

#include <ctype.h>
#include <unistd.h>

#include "base/process.h"
#include "config/hidden.h"
#include "config/network.h"
#include "config/proxy.h"
#include "core/mem.h"

#define AT(member) offsetof(struct settings, member)

/* clang-format off */
const struct option options[] = {
    {"sandbox", 0, OPTIONS_SANDBOX, OPTION_CHOICE, AT(runtime),
     "auto|docker|native|kubernetes|external",
     .keys = {"sandbox.runtime", "sandbox.sandbox", "sandbox"}, .variables = {"CONTAINER_RUNTIME"},
     .reach = PROJECT_MAY_SET, .fallback = "auto",
     .help = "Docker, or Linux namespaces; auto tries them in that order. Or a pod, or a "
             "place of your own behind --connect"},
    {"connect", 0, OPTIONS_SANDBOX, OPTION_TEXT, AT(connect), "CMD",
     .keys = {"sandbox.connect"},
     .help = "external: gives a shell there, such as 'docker exec -i NAME sh' or 'ssh HOST'"},
    {"connect-timeout", 0, OPTIONS_SANDBOX, OPTION_SECONDS, AT(connect_timeout_ms), "SECONDS",
     .keys = {"sandbox.connect_timeout"}, .fallback = "30",
     .help = "external, kubernetes: how long connecting may take"},
    {"lease", 0, OPTIONS_SANDBOX, OPTION_SECONDS, AT(lease_ms), "SECONDS",
     .keys = {"sandbox.lease"}, .fallback = "600",
     .help = "external, kubernetes: how long the connection may be silent before both ends "
             "give up"},
    {"leave-running", 0, OPTIONS_SANDBOX, OPTION_SWITCH, AT(leaves_running),
     .help = "external: let jobs and background processes outlive the run"},
    {"image", 0, OPTIONS_SANDBOX, OPTION_TEXT, AT(image), "REF",
     .keys = {"sandbox.image", "sandbox.sandbox_image", "sandbox_image"},
     .variables = {"DOCKER_IMAGE"}, .reach = PROJECT_MAY_SET,
     .rival = "dockerfile",
     .help = "what it starts from (default: ubuntu:24.04; native: host)"},
    {"dockerfile", 0, OPTIONS_SANDBOX, OPTION_PATH, AT(dockerfile), "FILE",
     .keys = {"sandbox.dockerfile"}, .rival = "image",
     .help = "have the engine build the image from this, and from the folder that it is in"},
    {"working-dir", 'w',
     OPTIONS_SANDBOX | OPTIONS_RUNNING | OPTIONS_STORED | OPTIONS_TRUST | OPTIONS_PROJECT,
     OPTION_TEXT, AT(working_dir), "DIR",
     .help = "the project, seen at /workspace (default: the current folder)"},
    {"workspace", 0, OPTIONS_SANDBOX | OPTIONS_RUNNING, OPTION_TEXT, AT(workspace), "NAME",
     .keys = {"sandbox.workspace"}, .check = option_check_workspace,
     .help = "keep the sandbox's files under this name, and share it with whoever else names it"},
    {"mount", 0, OPTIONS_SANDBOX, OPTION_CHOICE, AT(mount), "rw|ro|copy|none",
     .keys = {"sandbox.mount"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "access to the project; a copy leaves yours untouched until `hutch apply` "
             "(default: rw; copy with --hide; none in / or your home)"},
    {"hide", 0, OPTIONS_SANDBOX, OPTION_LIST, AT(hidden), "GLOB",
     .keys = {"sandbox.hide"}, .reach = PROJECT_MAY_SET, .check = hidden_check,
     .help = "keep these paths of the project out, such as .env or '*.pem'; repeatable"},
    {"volume", 0, OPTIONS_SANDBOX, OPTION_LIST, AT(volumes), "HOST:INSIDE[:ro]",
     .keys = {"sandbox.volumes"},
     .help = "show another file or folder inside; repeatable"},
    {"snapshot", 0, OPTIONS_SANDBOX, OPTION_CHOICE, AT(snapshot), "on|off",
     .keys = {"agent.snapshot"}, .fallback = "on",
     .help = "keep snapshots of the project, for `hutch diff` and `hutch undo`"},
    {"no-snapshot", 0, OPTIONS_SANDBOX, OPTION_SWITCH, AT(no_snapshot),
     .help = "keep none, whatever else is set"},
    {"private", 0, OPTIONS_SANDBOX, OPTION_LIST, AT(private_folders), "DIR",
     .keys = {"sandbox.private"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "give the sandbox its own, empty DIR, such as .venv; repeatable"},
    {"env", 'e', OPTIONS_SANDBOX, OPTION_LIST, AT(env), "NAME[=VALUE]",
     .keys = {"sandbox.env"},
     .help = "set a variable inside, by default to its value here; repeatable"},
    {"pristine", 0, OPTIONS_SANDBOX, OPTION_SWITCH, AT(is_pristine),
     .help = "take volumes, private folders, variables, secrets, ports, setup and workspace from "
             "flags alone"},
    {"user", 0, OPTIONS_SANDBOX, OPTION_TEXT, AT(user), "USER[:GROUP]",
     .keys = {"sandbox.user"},
     .help = "run as this user of the image (default: as you)"},
    {"memory", 0, OPTIONS_SANDBOX, OPTION_SIZE, AT(memory_bytes), "SIZE",
     .keys = {"sandbox.memory"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "such as 512m or 2g (default: half of this machine's)"},
    {"cpus", 0, OPTIONS_SANDBOX, OPTION_SHARE, AT(cpus), "N",
     .keys = {"sandbox.cpus"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "such as 0.5 or 2 (default: all)"},
    {"pids", 0, OPTIONS_SANDBOX, OPTION_COUNT, AT(pids), "N",
     .keys = {"sandbox.pids"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "processes and threads (default: 4096)"},
    {"disk", 0, OPTIONS_SANDBOX, OPTION_SIZE, AT(disk_bytes), "SIZE",
     .keys = {"sandbox.disk"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "for all that is written outside the project and volumes"},
    {"oci-runtime", 0, OPTIONS_SANDBOX, OPTION_TEXT, AT(oci_runtime), "NAME",
     .keys = {"sandbox.oci_runtime"},
     .help = "for the engine to use, such as runsc (gVisor); kubernetes: a RuntimeClass"},
    {"gpus", 0, OPTIONS_SANDBOX, OPTION_TEXT, AT(gpus), "all|N",
     .keys = {"sandbox.gpus"},
     .help = "for the engine or the cluster to hand in"},
    {"kube-context", 0, OPTIONS_SANDBOX, OPTION_TEXT, AT(kube_context), "NAME",
     .keys = {"kubernetes.context"},
     .help = "which of kubectl's contexts (default: the current one)"},
    {"kube-namespace", 0, OPTIONS_SANDBOX, OPTION_TEXT, AT(kube_namespace), "NAME",
     .keys = {"kubernetes.namespace"}, .check = option_check_kube_name,
     .help = "for the Job (default: the context's)"},
    {"kube-pull-secret", 0, OPTIONS_SANDBOX, OPTION_LIST, AT(kube_pull_secrets), "NAME",
     .keys = {"kubernetes.pull_secrets"}, .check = option_check_kube_name,
     .help = "a Secret there, to pull the image with; repeatable"},
    {"kube-patch", 0, OPTIONS_SANDBOX, OPTION_PATH, AT(kube_patch), "FILE",
     .keys = {"kubernetes.patch"},
     .help = "merge this YAML or JSON into the pod: tolerations, requests, volumes"},
    {"kube-security", 0, OPTIONS_SANDBOX, OPTION_CHOICE, AT(kube_security),
     "auto|baseline|restricted", .keys = {"kubernetes.security"}, .fallback = "auto",
     .help = "the Pod Security level; restricted has no sudo, and auto takes it only if it must"},
    {"kube-queue", 0, OPTIONS_SANDBOX, OPTION_SECONDS, AT(kube_queue_ms), "SECONDS",
     .keys = {"kubernetes.queue"}, .fallback = "15",
     .help = "how long the pod may wait for room on a node or in a quota"},
    {"kube-timeout", 0, OPTIONS_SANDBOX, OPTION_SECONDS, AT(kube_timeout_ms), "SECONDS",
     .keys = {"kubernetes.timeout"}, .fallback = "600",
     .help = "how long it may take to start, with any pull or new node"},

    {"net", 0, OPTIONS_NETWORK, OPTION_CHOICE, AT(net), "ask|none|open|cluster",
     .keys = {"network.mode", "network.net"}, .reach = PROJECT_MAY_TIGHTEN, .fallback = "ask",
     .help = "ask about hosts that are not allowed, or refuse them if nobody can answer; reach "
             "none; or reach any public one. kubernetes: or ask, but leave the pod in the "
             "cluster's network"},
    {"allow", 0, OPTIONS_NETWORK, OPTION_LIST, AT(allow), "HOST[:PORT]",
     .keys = {"network.allow"}, .reach = PROJECT_MAY_TIGHTEN, .check = network_check_allow,
     .help = "such as example.com, *.example.com, 10.0.0.0/8:22, @GROUP or, for this machine, "
             "host.hutch.internal:PORT; ports 80 and 443 unless given; repeatable"},
    {"deny", 0, OPTIONS_NETWORK, OPTION_LIST, AT(deny), "HOST[:PORT]",
     .keys = {"network.deny"}, .reach = PROJECT_MAY_SET, .check = network_check_deny,
     .help = "never reach this, whatever allows it; repeatable"},
    {"groups", 0, OPTIONS_NETWORK, OPTION_TABLE, AT(host_groups), "HOST[:PORT]",
     .keys = {"network.groups"}, .check = network_check_member},
    {"secret", 0, OPTIONS_NETWORK, OPTION_LIST, AT(secrets), "NAME@HOST[:PORT]",
     .keys = {"network.secrets"}, .check = network_check_secret,
     .help = "let $NAME be used towards HOST, and never enter the sandbox; repeatable"},
    {"setup", 0, OPTIONS_NETWORK, OPTION_TEXT, AT(setup), "CMD",
     .keys = {"network.setup", "sandbox.setup"},
     .help = "run this first, with every public host in reach"},
    {"publish", 'p', OPTIONS_NETWORK, OPTION_LIST, AT(publish), "[HOSTPORT:]PORT",
     .keys = {"network.publish"}, .check = network_check_port,
     .help = "show a port of the sandbox on 127.0.0.1; a HOSTPORT of 0 is any free one; "
             "repeatable"},
    {"proxy", 0, OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_IMAGES, OPTION_TEXT, AT(proxy),
     "URL|none",
     .keys = {"network.proxy"}, .check = proxy_check,
     .help = "an http:// proxy for the sandbox, the model and pulls (default: from https_proxy "
             "and the like)"},
    {"no-proxy", 0, OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_IMAGES, OPTION_TEXT, AT(no_proxy),
     "LIST",
     .keys = {"network.no_proxy"},
     .help = "hosts to reach directly, between commas (default: from no_proxy)"},
    {"ca-file", 0, OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_IMAGES, OPTION_PATH, AT(ca_file),
     "FILE",
     .keys = {"network.ca_file"},
     .help = "certificates, as PEM, to believe beside the system's, here and inside"},

    {"model", 'm', OPTIONS_MODEL, OPTION_TEXT, AT(model), "NAME",
     .keys = {"model.name"}, .variables = {"LLM_MODEL"}, .reach = PROJECT_MAY_SET,
     .help = "which model (default: the first that the server offers)"},
    {"base-url", 0, OPTIONS_MODEL, OPTION_URL, AT(base_url), "URL",
     .keys = {"model.base_url"}, .variables = {"LM_STUDIO_BASE_URL", "OPENAI_BASE_URL"},
     .help = "the model's server (default: a local LM Studio, Ollama or llama.cpp, else a "
             "provider whose key is set)"},
    {"provider", 0, OPTIONS_MODEL, OPTION_CHOICE, AT(provider), "openai|anthropic",
     .keys = {"model.provider"},
     .help = "which API the server speaks (default: openai, unless the URL or key is Anthropic's)"},
    {"api-key", 0, OPTIONS_MODEL, OPTION_KEY, AT(api_key), .keys = {"model.api_key"}},
    {"openai-api-key", 0, OPTIONS_MODEL, OPTION_KEY, AT(openai_api_key),
     .variables = {"OPENAI_API_KEY"}},
    {"lm-studio-api-key", 0, OPTIONS_MODEL, OPTION_KEY, AT(lm_studio_api_key),
     .variables = {"LM_STUDIO_API_KEY"}},
    {"anthropic-api-key", 0, OPTIONS_MODEL, OPTION_KEY, AT(anthropic_api_key),
     .variables = {"ANTHROPIC_API_KEY"}},
    {"context", 0, OPTIONS_MODEL, OPTION_COUNT, AT(context_tokens), "TOKENS",
     .keys = {"model.context"}, .reach = PROJECT_MAY_SET,
     .help = "the model's window (default: what the server says)"},
    {"max-output", 0, OPTIONS_MODEL, OPTION_COUNT, AT(max_output_tokens), "TOKENS",
     .keys = {"model.max_output"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "the longest reply (default: the server's limit; anthropic: 32000)"},
    {"reasoning", 0, OPTIONS_MODEL, OPTION_CHOICE, AT(reasoning),
     "none|minimal|low|medium|high|xhigh|max", .keys = {"model.reasoning"},
     .reach = PROJECT_MAY_SET, .help = "how hard the model thinks (default: as the server has it)"},
    {"idle-timeout", 0, OPTIONS_MODEL, OPTION_SECONDS, AT(idle_timeout_ms), "SECONDS",
     .keys = {"model.idle_timeout"}, .reach = PROJECT_MAY_SET, .fallback = "1800",
     .help = "the longest that the model's server may send nothing"},
    {"temperature", 0, OPTIONS_MODEL, OPTION_NUMBER, AT(temperature), "T",
     .keys = {"model.temperature"}, .variables = {"LLM_TEMPERATURE"}, .reach = PROJECT_MAY_SET,
     .help = "for sampling (default: the server's)"},

    {"instructions", 0, OPTIONS_EXTEND, OPTION_PATH, AT(instructions), "FILE",
     .keys = {"agent.instructions"},
     .help = "add this file to the system prompt"},
    {"skills", 0, OPTIONS_EXTEND | OPTIONS_TOOLS, OPTION_PATHS, AT(skills), "DIR",
     .keys = {"agent.skills"},
     .help = "a skill's folder, or a folder of them; repeatable"},
    {"tools", 0, OPTIONS_EXTEND | OPTIONS_TOOLS, OPTION_NAMES, AT(tools), "LIST",
     .keys = {"agent.tools"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "only these tools and MCP servers, between commas; or none"},

    {"max-turns", 0, OPTIONS_AGENT, OPTION_COUNT, AT(max_turns), "N",
     .keys = {"agent.max_turns"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "stop after N requests to the model"},
    {"timeout", 0, OPTIONS_TIME, OPTION_SECONDS, AT(timeout_ms), "SECONDS",
     .keys = {"agent.timeout"}, .reach = PROJECT_MAY_TIGHTEN,
     .help = "stop after this long"},
    {"command-timeout", 0, OPTIONS_AGENT | OPTIONS_TOOLS, OPTION_SECONDS, AT(command_timeout_ms),
     "SECONDS",
     .keys = {"agent.command_timeout"}, .reach = PROJECT_MAY_SET, .fallback = "120",
     .help = "for one command, unless the model asks for another"},
    {"ask", 0, OPTIONS_AGENT | OPTIONS_TOOLS, OPTION_LIST, AT(ask), "TOOL[,TOOL]",
     .keys = {"agent.ask"}, .reach = PROJECT_MAY_SET,
     .help = "approve, edit or reject each call of these; with no terminal they are rejected"},
    {"attach", 0, OPTIONS_AGENT, OPTION_LIST, AT(attachments), "FILE",
     .help = "text or an image to go with the first prompt; repeatable"},

    {"jobs", 'j', OPTIONS_BATCH, OPTION_COUNT, AT(jobs), "N", .fallback = "1",
     .help = "run N tasks at a time"},
    {"out", 0, OPTIONS_BATCH, OPTION_TEXT, AT(out), "FILE",
     .help = "add the results to FILE, and skip the tasks that have one there (default: stdout)"},
    {"retry-failed", 0, OPTIONS_BATCH, OPTION_SWITCH, AT(retries_failed),
     .help = "with --out: skip only the tasks that are done"},
    {"attempts", 0, OPTIONS_BATCH, OPTION_COUNT, AT(attempts), "N", .fallback = "3",
     .help = "start a task up to N times if its sandbox, the store or the model's server fails"},

    {"file", 'f', OPTIONS_TASK, OPTION_TEXT, AT(task_file), "FILE",
     .help = "read the task from FILE, or from stdin if that is -"},
    {"check", 0, OPTIONS_TASK | OPTIONS_BATCH, OPTION_TEXT, AT(check), "CMD",
     .help = "must exit 0 in the sandbox before the task counts as done"},
    {"schema", 0, OPTIONS_TASK | OPTIONS_BATCH, OPTION_TEXT, AT(schema), "FILE",
     .help = "the answer must be JSON that fits this JSON Schema"},
    {"patch", 0, OPTIONS_TASK, OPTION_TEXT, AT(patch), "FILE",
     .help = "write the run's changes there, as a patch for `git apply`"},
    {"events", 0, OPTIONS_TASK, OPTION_SWITCH, AT(events),
     .help = "print one JSON event per line, ending with the result"},
    {"json", 0, OPTIONS_JSON, OPTION_SWITCH, AT(json),
     .help = "print one JSON object"},

    {"resume", 0, OPTIONS_RESUME, OPTION_TEXT, AT(resume), "ID",
     .help = "go on with this stored conversation; the start of its id will do"},
    {"continue", 0, OPTIONS_RESUME, OPTION_SWITCH, AT(continues),
     .help = "go on with this project's latest conversation"},
    {"store", 0, OPTIONS_RESUME | OPTIONS_BATCH, OPTION_CHOICE, AT(store), "on|off",
     .keys = {"agent.store"}, .fallback = "on",
     .help = "keep the conversation, so that it can be read and resumed"},
    {"no-store", 0, OPTIONS_RESUME | OPTIONS_BATCH, OPTION_SWITCH, AT(no_store),
     .help = "do not keep it, whatever else is set"},
    {"all", 0, OPTIONS_WORKSPACES | OPTIONS_STORED | OPTIONS_DIFF | OPTIONS_UNDO | OPTIONS_PRUNE,
     OPTION_SWITCH, AT(all),
     .help = "with `list`: those of every project"},
    {"format", 0, OPTIONS_STORED, OPTION_CHOICE, AT(format), "markdown|json|atif",
     .help = "with `export` (default: markdown)"},

    {"stat", 0, OPTIONS_DIFF, OPTION_SWITCH, AT(stat),
     .help = "one line for each file"},
    {"color", 0, OPTIONS_DIFF, OPTION_SWITCH, AT(color),
     .help = "as for a terminal, also into a pager"},
    {"redo", 0, OPTIONS_UNDO, OPTION_SWITCH, AT(redo),
     .help = "take back the last undo"},
    {"force", 0, OPTIONS_APPLY | OPTIONS_UNDO | OPTIONS_PRUNE, OPTION_SWITCH, AT(force),
     .help = "overwrite what conflicts"},

    {"id", 0, OPTIONS_RUNNING | OPTIONS_ATTACH, OPTION_TEXT, AT(id), "ID",
     .help = "which of the sandboxes that are running"},

    {"rm", 0, OPTIONS_WORKSPACES, OPTION_SWITCH, AT(removes),
     .help = "with `stop`: remove the workspace and its files"},

    {"revoke", 0, OPTIONS_TRUST, OPTION_SWITCH, AT(revoke),
     .help = "take it back"},

    {"config", 0, OPTIONS_GENERAL, OPTION_TEXT, AT(config), "FILE",
     .help = "read this instead of the project's .hutch/config.toml"},
    {"trust", 0, OPTIONS_GENERAL, OPTION_SWITCH, AT(trust),
     .help = "accept the project's config for this run, whatever it asks for"},
    {"dry-run", 0, OPTIONS_GENERAL, OPTION_SWITCH, AT(dry_run),
     .help = "check the arguments and settings, but start and change nothing"},
    {"verbose", 'v', OPTIONS_GENERAL, OPTION_SWITCH, AT(verbose),
     .help = "say more on stderr"},
    {"help", 'h', OPTIONS_GENERAL, OPTION_SWITCH, AT(help),
     .help = "show this help"},
    {"version", 0, OPTIONS_GENERAL, OPTION_SWITCH, AT(version),
     .help = "show the version"},
};
/* clang-format on */

const size_t option_count = COUNT(options);
_Static_assert(COUNT(options) <= OPTIONS_MAX, "raise OPTIONS_MAX");

static struct strv *list_of(struct settings *settings, const struct option *option) {
    return (struct strv *)((char *)settings + option->offset);
}

void settings_drop(struct settings *settings) {
    for (size_t i = 0; i < option_count; i++) {
        free(settings->given[i].text);
        free(settings->given[i].source);
        if (option_is_list(&options[i])) {
            strv_drop(list_of(settings, &options[i]));
        }
    }
    strv_drop(&settings->group_uses);
    if (settings->is_derived) {
        extensions_give_back(&settings->extensions);
        return;
    }
    free((char *)settings->api_key_url);
    extensions_drop(&settings->extensions);
    strv_drop(&settings->files);
    strv_drop(&settings->own_files);
    strv_drop(&settings->secret_values);
    strv_drop(&settings->withheld);
    free(settings->proxies.http.url);
    free(settings->proxies.https.url);
    free(settings->proxies.bypass);
}

static void make_own(struct strv *list) {
    struct strv borrowed = *list;

    *list = (struct strv){0};
    strv_add_all(list, &borrowed);
}

struct settings settings_derive(const struct settings *origin) {
    struct settings derived = *origin;

    derived.is_derived = true;
    derived.extensions = extensions_borrow(&origin->extensions);
    make_own(&derived.group_uses);
    for (size_t i = 0; i < option_count; i++) {
        if (origin->given[i].source) {
            derived.given[i].text = xstrdup(origin->given[i].text);
            derived.given[i].source = xstrdup(origin->given[i].source);
        }
        if (option_is_list(&options[i])) {
            make_own(list_of(&derived, &options[i]));
        }
    }
    return derived;
}

const char *settings_getenv(const struct settings *settings, const char *name) {
    for (size_t i = 0; i < option_count; i++) {
        const char *source = settings->given[i].source;
        if (options[i].type == OPTION_KEY && source && strcmp(source, name) == 0) {
            return settings->given[i].text;
        }
    }
    return strv_has(&settings->withheld, name) ? NULL : getenv(name);
}

void settings_withhold(struct settings *settings, const char *name) {
    strv_add(&settings->withheld, name);
    process_withhold(name);
}

uint64_t settings_memory_bytes(const struct settings *settings) {
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    /* This machine says nothing of a node. */
    uint64_t usual = settings_choose_kubernetes(settings) ? UINT64_C(4096) * MIB : installed / 2;

    return settings->memory_bytes ? settings->memory_bytes : usual;
}

uint64_t settings_pids(const struct settings *settings) {
    return settings->pids ? settings->pids : 4096;
}

const struct option *option_of(size_t offset) {
    const struct option *option = options;

    while (option->offset != offset) {
        option++;
        assert(option < options + option_count);
    }
    return option;
}

bool settings_choose_native(const struct settings *settings) {
    bool is_hosts_root = settings->image && strcmp(settings->image, "host") == 0;

    return strcmp(settings->runtime, "native") == 0 ||
           (is_hosts_root && strcmp(settings->runtime, "auto") == 0);
}

bool settings_choose_external(const struct settings *settings) {
    return strcmp(settings->runtime, "external") == 0;
}

bool settings_choose_kubernetes(const struct settings *settings) {
    return strcmp(settings->runtime, "kubernetes") == 0;
}

bool settings_keep_cluster_network(const struct settings *settings) {
    return settings->net && strcmp(settings->net, "cluster") == 0;
}

/* A key on the command line would show in `ps`. */
bool option_is_flag(const struct option *option) {
    return option->type != OPTION_KEY && option->type != OPTION_TABLE;
}

bool option_is_list(const struct option *option) {
    return option->type == OPTION_LIST || option->type == OPTION_TABLE ||
           option->type == OPTION_PATHS;
}

bool option_is_number(const struct option *option) {
    return option->type == OPTION_COUNT || option->type == OPTION_SHARE ||
           option->type == OPTION_NUMBER || option->type == OPTION_SECONDS;
}

const char *option_source(const struct option *option, const struct settings *settings) {
    const char *source = settings->given[option - options].source;
    return source && strcmp(source, OPTION_SOURCE_DEFAULT) != 0 ? source : NULL;
}

bool option_came_as_flag(const struct option *option, const struct settings *settings) {
    const char *source = option_source(option, settings);
    return source && *source == '-';
}

bool option_next_name(struct span *names, struct span *name) {
    while (span_split(names, ',', name)) {
        *name = span_trim(*name);
        if (name->len > 0) {
            return true;
        }
    }
    return false;
}

bool option_has_name(const char *names, struct span name) {
    for (struct span rest = span_of(names), each; option_next_name(&rest, &each);) {
        if (span_equal(each, name)) {
            return true;
        }
    }
    return false;
}

char *option_conceal(const struct option *option, const char *text) {
    const char *equals = option->offset == AT(env) ? strchr(text, '=') : NULL;

    if (option->offset == AT(proxy)) {
        return proxy_conceal(text);
    }
    if (equals) {
        return xasprintf("%.*s=(hidden)", (int)(equals - text), text);
    }
    return xstrdup(option->type == OPTION_KEY ? "(hidden)" : text);
}

char *option_variable(const struct option *option) {
    char *name = xasprintf("HUTCH_%s", option->name);

    for (char *c = name; *c; c++) {
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    }
    return name;
}
