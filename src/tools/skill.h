/*
 * skill.h - Agent Skills: instructions that a model is told of up front, and loads when it needs.
 */
#pragma once

#include "tools/tool.h"

#define SKILL_FILE "SKILL.md"
#define SKILL_FILE_MAX (256 * KIB)
#define SKILL_TOOL_NAME "skill"
#define SKILLS_MAX 200

struct skill {
    char *name, *description, *body;
    char *folder;  /* inside the sandbox; NULL if it is not to be had there */
    char *source;  /* its folder, as the user knows it */
    unsigned rank; /* of two with one name, the higher stays, or else the first */
};

/* Starts zeroed. Sorted by name. */
struct skills {
    struct skill *items;
    size_t count;
};

void skill_drop(struct skill *skill);
void skills_drop(struct skills *skills);

/* Fills in the name, description and body from a SKILL.md in the folder `skill->source`. Returns 1
 * for one that is not meant for models. */
int skill_parse(struct span text, struct skill *skill, struct err *e);

/* Takes what `skill` holds, and leaves in it whichever loses. Fails only for want of room. */
int skills_add(struct skills *skills, struct skill *skill, struct err *e);

/* The list for a system prompt. False if descriptions had to be cut to fit it in `bytes`. */
bool skills_describe(const struct skills *skills, size_t bytes, struct buf *out);

/* The skills must outlive it. */
struct tool skill_tool(struct skills *skills);
