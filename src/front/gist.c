#include "front/gist.h"

#define SUBJECT_BYTES_MAX MIB

static const struct {
    const char *tool, *verb;
    enum gist_kind kind;
} known[] = {
    {"bash", "Run", GIST_EXECUTE},      {"job", "Job", GIST_EXECUTE},
    {"read_file", "Read", GIST_READ},   {"list_dir", "List", GIST_READ},
    {"write_file", "Write", GIST_EDIT}, {"edit_file", "Edit", GIST_EDIT},
    {"glob", "Find", GIST_SEARCH},      {"grep", "Search", GIST_SEARCH},
    {"skill", "Skill", GIST_OTHER},
};

static char *subject_of(const json_t *arguments) {
    static const char *const telling[] = {"command", "name", "action", "input",
                                          "pattern", "path", "glob"};
    struct buf words = BUF_INIT(SUBJECT_BYTES_MAX);

    for (size_t i = 0; i < COUNT(telling); i++) {
        struct span value = json_get_span(arguments, telling[i]);
        buf_add_text(&words, words.len && value.len ? " " : "");
        buf_add(&words, span_head(value, buf_room(&words)));
    }
    return buf_take(&words);
}

struct gist gist_of(const struct tool_call *call) {
    struct gist gist = {GIST_OTHER, call->name, subject_of(call->arguments)};
    const char *path = json_get_text(call->arguments, "path");

    for (size_t i = 0; i < COUNT(known); i++) {
        if (strcmp(known[i].tool, call->name) == 0) {
            gist.kind = known[i].kind;
            gist.verb = known[i].verb;
        }
    }
    /* Another's tool may mean anything by a path, even one on the host. */
    if (gist.kind != GIST_OTHER && *path) {
        gist.path = path;
        gist.line = gist.kind == GIST_READ ? json_get_count(call->arguments, "offset") : 0;
    }
    return gist;
}

void gist_drop(struct gist *gist) {
    free(gist->subject);
}
