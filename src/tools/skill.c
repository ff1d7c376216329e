#include "tools/skill.h"

#include "base/text.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "sandbox/files.h"
#include "tools/front_matter.h"

#define NAME_BYTES 64
#define DESCRIPTION_BYTES (4 * KIB) /* for the specification's 1,024 characters */
#define LISTED_FILES_MAX 30

void skill_drop(struct skill *skill) {
    free(skill->name);
    free(skill->description);
    free(skill->body);
    free(skill->folder);
    free(skill->source);
}

void skills_drop(struct skills *skills) {
    for (size_t i = 0; i < skills->count; i++) {
        skill_drop(&skills->items[i]);
    }
    free(skills->items);
}

/* Wider than the specification, as real names are; but it must do as a folder's name. */
static bool is_name(const char *name) {
    struct span text = span_of(name ? name : "");

    for (size_t i = 0; i < text.len; i++) {
        if ((unsigned char)name[i] <= ' ' || strchr("/\\,\x7f", name[i])) {
            return false;
        }
    }
    return text.len > 0 && text.len <= NAME_BYTES && *name != '.' && utf8_valid(text);
}

int skill_parse(struct span text, struct skill *skill, struct err *e) {
    SCOPED(front_matter) struct front_matter matter = {0};

    if (front_matter_parse(text, &matter, e) < 0) {
        return e->code;
    }
    const char *name = is_name(matter.name) ? matter.name : basename(skill->source);
    if (!is_name(name)) {
        return err_set(e, -EBADMSG, "it needs a name: of up to %d letters, digits and hyphens",
                       NAME_BYTES);
    }
    if (!matter.description) {
        return err_set(e, -EBADMSG, "it needs a description: that says when to use it");
    }
    struct span description = utf8_head(span_of(matter.description), DESCRIPTION_BYTES);
    skill->name = xstrdup(name);
    skill->description = xmemdup(description.ptr, description.len);
    skill->body = xmemdup(matter.body.ptr, matter.body.len);
    return matter.is_for_users;
}

int skills_add(struct skills *skills, struct skill *skill, struct err *e) {
    size_t at = 0;

    while (at < skills->count && strcmp(skills->items[at].name, skill->name) < 0) {
        at++;
    }
    if (at == skills->count || strcmp(skills->items[at].name, skill->name) != 0) {
        if (skills->count == SKILLS_MAX) {
            return err_set(e, -E2BIG, "there are %d skills already", SKILLS_MAX);
        }
        skills->items = xgrow(skills->items, skills->count, sizeof *skill);
        memmove(&skills->items[at + 1], &skills->items[at], (skills->count++ - at) * sizeof *skill);
        skills->items[at] = (struct skill){0};
    } else if (skills->items[at].rank >= skill->rank) {
        return 0;
    }
    struct skill loser = skills->items[at];
    skills->items[at] = *skill;
    *skill = loser;
    return 0;
}

static void list_skills(const struct skills *skills, size_t description_bytes, struct buf *out) {
    buf_clear(out);
    for (size_t i = 0; i < skills->count; i++) {
        const struct skill *skill = &skills->items[i];
        struct span shown = utf8_head(span_of(skill->description), description_bytes);
        buf_printf(out, "- %s%s%.*s%s\n", skill->name, shown.len > 0 ? ": " : "", SPAN_ARG(shown),
                   shown.len > 0 && skill->description[shown.len] ? "..." : "");
    }
}

bool skills_describe(const struct skills *skills, size_t bytes, struct buf *out) {
    static const size_t lengths[] = {DESCRIPTION_BYTES, 500, 250, 120, 60, 0};
    SCOPED(buf) struct buf list = BUF_INIT(bytes);
    size_t tried = 0;

    do {
        list_skills(skills, lengths[tried++], &list);
    } while (list.overflowed && tried < COUNT(lengths));
    buf_printf(out, "%s%s", buf_text(&list), list.overflowed ? "- and more\n" : "");
    return tried == 1;
}

static int refuse_name(const struct skills *skills, const char *name, struct err *e) {
    SCOPED(buf) struct buf names = BUF_INIT(700);
    struct nearest nearest = {.word = name};

    for (size_t i = 0; i < skills->count; i++) {
        nearest_offer(&nearest, skills->items[i].name);
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", skills->items[i].name);
    }
    if (nearest.best) {
        return err_set(e, -ENOENT, "there is no skill \"%.80s\". Did you mean %s?", name,
                       nearest.best);
    }
    return err_set(e, -ENOENT, "there is no skill \"%.80s\". The skills are %s%s", name,
                   buf_text(&names), names.overflowed ? " and more" : "");
}

static int list_files(const struct tool_context *context, const struct skill *skill,
                      struct buf *out, struct err *e) {
    SCOPED(entries) struct entries entries = {0};
    SCOPED(buf) struct buf names = BUF_INIT(tool_output_bytes(context) / 8);
    SCOPED(mem) char *folder = sandbox_own_path(context->shell->sandbox, skill->folder);
    struct search_request search = {.path = folder, .entries_max = LISTED_FILES_MAX};

    int r = sandbox_search(context->shell->sandbox, OPERATION_GLOB, search, &entries,
                           context->cancel, e);
    for (size_t i = 0; r == 0 && i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (entry->kind != ENTRY_FOLDER && strcmp(entry->path, SKILL_FILE) != 0) {
            buf_printf(&names, " %s", entry->path);
        }
    }
    buf_printf(out, "Paths in this skill start from its folder, %s\n", folder);
    if (names.len > 0) {
        buf_printf(out, "Files there:%s%s\n", buf_text(&names),
                   entries.more || names.overflowed ? " and more" : "");
    }
    return sandbox_is_fatal(r) ? r : 0;
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    const struct skills *skills = context->tool->data;
    const char *name = json_get_text(arguments, "name");
    const struct skill *skill = skills->items;

    while (skill < skills->items + skills->count && strcmp(skill->name, name) != 0) {
        skill++;
    }
    if (skill == skills->items + skills->count) {
        return refuse_name(skills, name, e);
    }
    if (!skill->folder) {
        buf_add_text(out, "This skill's other files are not in this sandbox.\n");
    } else if (list_files(context, skill, out, e) < 0) {
        return e->code;
    }
    struct span shown = utf8_head(span_of(skill->body), tool_output_bytes(context) * 3 / 4);
    buf_printf(out, "\n%.*s", SPAN_ARG(shown));
    if (skill->body[shown.len]) {
        buf_add_text(out, "\n[cut here; the rest is in " SKILL_FILE " in that folder]");
    }
    return 0;
}

struct tool skill_tool(struct skills *skills) {
    return (struct tool){
        SKILL_TOOL_NAME,
        "Load the instructions of a skill.",
        {{"name", PARAMETER_TEXT, true, NULL}},
        run,
        .is_read_only = true,
        .is_lasting = true,
        .data = skills,
    };
}
