#include "front/roster.h"

#include <time.h>

void roster_add_time(struct buf *out, const char *iso) {
    struct tm parts = {0};
    char text[32] = "";

    if (strptime(iso, "%Y-%m-%dT%H:%M:%S", &parts)) {
        time_t moment = timegm(&parts);
        strftime(text, sizeof text, "%Y-%m-%d %H:%M", localtime_r(&moment, &parts));
    }
    buf_printf(out, "%-16s", text);
}

static void add_row(struct buf *table, const json_t *summary, bool names_project) {
    size_t start = table->len;

    buf_printf(table, "%-6s  ", json_get_text(summary, "id"));
    roster_add_time(table, json_get_text(summary, "updated"));
    buf_printf(table, "  %-14s  %8llu  ", json_get_text(summary, "status"),
               (unsigned long long)json_get_count(summary, "messages"));
    if (names_project) {
        buf_printf(table, "%s: ", json_get_text(summary, "project"));
    }
    buf_add_text(table, json_get_text(summary, "title"));
    for (char *newline = table->ptr + start; (newline = strchr(newline, '\n'));) {
        *newline = ' ';
    }
    buf_add_char(table, '\n');
}

void roster_add_table(struct buf *out, const json_t *summaries, size_t most, bool names_projects) {
    buf_printf(out, "ID      UPDATED           STATUS          MESSAGES  %sTITLE\n",
               names_projects ? "PROJECT: " : "");
    for (size_t i = 0; i < MIN(json_array_size(summaries), most); i++) {
        add_row(out, json_array_get(summaries, i), names_projects);
    }
}
