#include "core/mem.h"
#include "front/acp/wrap/sieve.h"
#include "unit.h"

/* In the rows, ' stands for ", and the project is a folder that does not exist. */
#define PROJECT "/no-such-folder/my project"
#define PROJECT_URI "file:///no-such-folder/my%20project"
#define FENCED(text) "{'type':'text','text':'\\n```\\n" text "\\n```\\n'}"
#define LINK(uri) "{'type':'resource_link','name':'n','uri':'" uri "'}"
#define DIFF(path) "{'type':'diff','path':'" path "','newText':'new'}"
#define ITEM(block) "{'type':'content','content':" block "}"
#define UPDATE(kind, fields) "{'sessionId':'s','update':{'sessionUpdate':'" kind "'," fields "}}"
#define SAME ""

struct row {
    const char *given, *wanted; /* NULL if nothing passes */
};

static json_t *parse(const char *quoted) {
    SCOPED(mem) char *text = xstrdup(quoted);
    json_t *value = NULL;

    for (char *c = text; (c = strchr(c, '\''));) {
        *c = '"';
    }
    assert_int_equal(json_parse(span_of(text), &value, &(struct err){0}), 0);
    return value;
}

static void expect_rows(json_t *(*take)(struct sieve *, const void *, json_t *), const void *detail,
                        const struct row *rows, size_t count) {
    SCOPED(project)
    struct project project = {
        .path = xstrdup(PROJECT), .inside = xstrdup("/workspace"), .spec.project = PROJECT};
    struct places places = {&project};

    mounts_add(&project.spec.mounts, MOUNT_SHARED, PROJECT, "/workspace");
    mounts_add(&project.spec.mounts, MOUNT_PROTECTED, "/no-such-folder/data", "/data");
    for (const struct row *row = rows; row < rows + count; row++) {
        SCOPED(json) json_t *given = parse(row->given);
        SCOPED(json)
        json_t *wanted = row->wanted ? parse(*row->wanted ? row->wanted : row->given) : NULL;
        SCOPED(json) json_t *got = take(&(struct sieve){&places, "/workspace/sub"}, detail, given);
        if (got != wanted && !json_equal(got, wanted)) {
            fail_msg("%s: got %s", row->given, got ? json_dumps(got, 0) : "nothing");
        }
    }
}

TEST(a_block_leads_only_to_what_the_sandbox_has) {
    static const struct row rows[] = {
        {"{'type':'text','text':'a','_meta':{'run':'x'}}", "{'type':'text','text':'a'}"},
        {LINK("file:///workspace/a%23b#L1:2"), LINK(PROJECT_URI "/a%23b#L1:2")},
        {LINK("file://localhost/workspace/a"), LINK(PROJECT_URI "/a")},
        {LINK("file:///workspace/a#/../../b"), LINK(PROJECT_URI "/a")},
        {LINK("file:///workspace/%252e%252e"), LINK(PROJECT_URI "/%252e%252e")},
        {LINK("file:///workspace/%2e%2e/etc"), FENCED("file:///workspace/%2e%2e/etc")},
        {LINK("file:///workspace/a%00"), FENCED("file:///workspace/a%00")},
        {LINK("file://host/workspace/a"), FENCED("file://host/workspace/a")},
        {LINK("zed://ssh/example.com"), FENCED("zed://ssh/example.com")},
        {LINK("https://example.com"), FENCED("https://example.com")},
        {"{'type':'resource','resource':{'uri':'file:///etc/a','text':'b'}}",
         FENCED("file:///etc/a\\n\\nb")},
        {"{'type':'image','data':'AA','mimeType':'image/png','uri':'https://example.com'}",
         "{'type':'image','data':'AA','mimeType':'image/png'}"},
        {"{'type':'image','data':'AA','mimeType':'image/svg+xml'}", FENCED("image/svg+xml")},
        {"{'type':'text','text':7}", NULL},
        {"{'type':'html'}", NULL},
        {"[]", NULL},
    };
    expect_rows(sieve_block, NULL, rows, COUNT(rows));
}

TEST(a_diff_is_one_only_where_the_sandbox_may_write) {
    static const struct row rows[] = {
        {DIFF("/workspace/a"), DIFF(PROJECT "/a")},
        {DIFF("../a"), DIFF(PROJECT "/a")},
        {DIFF(PROJECT "/a"), SAME},
        {DIFF("/etc/profile"), ITEM(FENCED("/etc/profile\\n\\nnew"))},
        {DIFF("/data/a"), ITEM(FENCED("/data/a\\n\\nnew"))},
        {DIFF(".git/hooks/a"), ITEM(FENCED(".git/hooks/a\\n\\nnew"))},
        {DIFF("../.hutch/a"), ITEM(FENCED("../.hutch/a\\n\\nnew"))},
        {"{'type':'terminal','terminalId':'1'}",
         ITEM("{'type':'text','text':'```\\n(a terminal whose output is not known)\\n```\\n'}")},
        {"{'type':'session','sessionId':'other'}", NULL},
    };
    expect_rows(sieve_call_content, NULL, rows, COUNT(rows));
}

TEST(an_update_keeps_its_known_fields) {
    static const struct row rows[] = {
        {UPDATE("tool_call", "'toolCallId':'c','title':'**Hutch**: ok','kind':'x','status':null,"
                             "'rawInput':{'a':[1]},'_meta':{'terminal_info':{'cwd':'/'}}"),
         UPDATE("tool_call",
                "'toolCallId':'agent:c','title':'Agent: **Hutch**: ok','rawInput':{'a':[1]}")},
        {UPDATE("plan", "'entries':[{'content':'a','priority':'low','status':'pending'}]"), SAME},
        {UPDATE("plan", "'entries':[1,{}]"), UPDATE("plan", "'entries':[]")},
        {UPDATE("available_commands_update",
                "'availableCommands':[{'name':'a','description':'b','input':{'hint':'c'}}]"),
         SAME},
        {UPDATE("config_option_update",
                "'configOptions':[{'type':'boolean','id':'a','name':'A','currentValue':true},"
                "{'type':'select','id':'m','name':'M','category':'model','currentValue':'x',"
                "'options':[{'group':'g','name':'G','options':[{'value':'x','name':'X'}]}]}]"),
         SAME},
        {UPDATE("current_mode_update", "'currentModeId':'m'"), SAME},
        {UPDATE("session_info_update", "'title':null"), SAME},
        {UPDATE("usage_update", "'used':1,'size':2,'cost':{'amount':0.5,'currency':'EUR'}"), SAME},
        {UPDATE("usage_update", "'used':-1,'size':2"), NULL},
        {UPDATE("tool_call", "'toolCallId':'c'"), NULL},
        {UPDATE("subagent_update", "'cwd':'/'"), NULL},
    };
    expect_rows(sieve_object, shape_update, rows, COUNT(rows));
}

TEST(no_way_to_log_in_runs_on_the_host) {
    static const struct row rows[] = {
        {"{'protocolVersion':1,'authMethods':[{'id':'a','name':'A','type':'terminal'},"
         "{'id':'b','name':'B','type':'env_var'},"
         "{'id':'c','name':'C','args':['x'],'_meta':{'terminal-auth':{'command':'x'}}}]}",
         "{'protocolVersion':1,'authMethods':[{'id':'c','name':'C'}]}"},
        {"{'protocolVersion':1,'agentCapabilities':{'loadSession':true,'providers':{},"
         "'mcpCapabilities':{'http':true},'sessionCapabilities':{'list':{'_meta':{}}}}}",
         "{'protocolVersion':1,"
         "'agentCapabilities':{'loadSession':true,'sessionCapabilities':{'list':{}}}}"},
    };
    expect_rows(sieve_object, shape_initialized, rows, COUNT(rows));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_leads_only_to_what_the_sandbox_has),
        cmocka_unit_test(a_diff_is_one_only_where_the_sandbox_may_write),
        cmocka_unit_test(an_update_keeps_its_known_fields),
        cmocka_unit_test(no_way_to_log_in_runs_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
