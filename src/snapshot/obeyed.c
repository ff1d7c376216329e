#include "snapshot/obeyed.h"

#include "core/file.h"
#include "git/survey.h"
#include "snapshot/tally.h"

struct search {
    const char *project;
    struct strv places; /* relative */
};

static void visit(void *context, const struct git_place *place) {
    struct search *search = context;
    const char *rest = path_within(place->path, search->project);

    if (rest && *rest && git_role_is_obeyed(place->role) && !strv_has(&search->places, rest + 1)) {
        strv_add(&search->places, rest + 1);
    }
}

/* A link on the way to a place decides what is found there. */
static bool touches(const struct change *change, const char *place) {
    return path_within(change->path, place) ||
           (change->after.kind == NODE_LINK && path_within(place, change->path));
}

void obeyed_find(const char *project, const struct strv *configs, const struct changes *changes,
                 struct strv *out) {
    struct search search = {project};

    git_survey(project, &(struct strv){0}, (struct git_visitor){visit, &search});
    for (size_t i = 0; i < configs->count; i++) {
        visit(&search, &(struct git_place){configs->items[i], GIT_SETTINGS});
    }
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        for (size_t k = 0; k < search.places.count && tally_kind(change); k++) {
            if (touches(change, search.places.items[k]) && !strv_has(out, change->path)) {
                strv_add(out, change->path);
            }
        }
    }
    strv_drop(&search.places);
}
