#include "front/tui/resume.h"

#include "core/mem.h"
#include "front/roster.h"
#include "front/tui/asking.h"

#define TITLE_COLUMNS 44

static char *describe(const json_t *summary) {
    SCOPED(buf) struct buf text = BUF_INIT(KIB);

    roster_add_time(&text, json_get_text(summary, "updated"));
    buf_printf(&text, "  %s", json_get_text(summary, "id"));
    return buf_take(&text);
}

/* All are equally wide, so that what follows stands in a column. */
static char *title_of(const json_t *summary) {
    SCOPED(rows) struct rows row = rows_new(TITLE_COLUMNS, false);

    rows_add_fitted(&row, INK_PLAIN, json_get_span(summary, "title"));
    rows_pad(&row, TITLE_COLUMNS);
    return buf_take(&row.bytes);
}

static int resume(struct talk *talk, const char *prefix, struct err *e) {
    SCOPED(mem) char *id = NULL;

    if (switchover_find(&talk->session, prefix, &id, e) < 0) {
        return e->code;
    }
    talk_switch(talk, id);
    return 0;
}

static int pick(struct talk *talk, struct err *e) {
    SCOPED(json) json_t *summaries = json_array();
    SCOPED(strv) struct strv titles = {0};
    SCOPED(strv) struct strv details = {0};
    size_t chosen = 0;

    int r = switchover_list(&talk->session, summaries, e);
    if (json_array_size(summaries) == 0) {
        return r < 0 ? r : err_set(e, -ENOENT, "this project has no other conversation");
    }
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        strv_push(&titles, title_of(json_array_get(summaries, i)));
        strv_push(&details, describe(json_array_get(summaries, i)));
    }
    r = asking_pick(talk->desk, "Which conversation?", &titles, &details, &chosen,
                    &(struct cancel){talk->stop_fd, CLOCK_NEVER}, e);
    return r <= 0 ? r : resume(talk, json_get_text(json_array_get(summaries, chosen), "id"), e);
}

int resume_run(struct talk *talk, const char *prefix, struct err *e) {
    return *prefix ? resume(talk, prefix, e) : pick(talk, e);
}
