#include "front/batch/tasks.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "front/headless.h"
#include "snapshot/vault/object.h"

#define DIGEST_DIGITS 16
#define EXAMPLE "{\"id\": 1, \"task\": \"fix the tests\"}"

void tasks_drop(struct tasks *tasks) {
    buf_drop(&tasks->text);
    free(tasks->items);
    json_decref(tasks->places);
}

char *task_text_of(const json_t *value) {
    const char *text = json_string_value(value);

    return text && strlen(text) == json_string_length(value) ? xstrdup(text) : NULL;
}

char *task_id_name(const json_t *id) {
    if (json_is_integer(id)) {
        return xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(id));
    }
    if (json_is_real(id)) {
        return xasprintf("%.15g", json_real_value(id));
    }
    size_t len = json_string_length(id);
    return len > 0 && len <= TASK_ID_MAX ? task_text_of(id) : NULL;
}

char *task_digest(const json_t *object) {
    SCOPED(json) json_t *rest = json_copy((json_t *)object);
    char digits[OID_TEXT_SIZE];

    json_object_del(rest, "id");
    SCOPED(mem) char *text = json_dumps(rest, JSON_COMPACT | JSON_SORT_KEYS);
    struct oid sum = sha1_of(span_of(text));
    oid_format(&sum, digits);
    return xmemdup(digits, DIGEST_DIGITS);
}

static struct task *find_named(const struct tasks *tasks, const char *name) {
    const json_t *place = name ? json_object_get(tasks->places, name) : NULL;

    return place ? &tasks->items[json_integer_value(place)] : NULL;
}

struct task *tasks_find(const struct tasks *tasks, const json_t *id) {
    SCOPED(mem) char *name = task_id_name(id);

    return find_named(tasks, name);
}

/* Of two members with one name, the last would win without a word. */
static int parse(struct span line, json_t **out, struct err *e) {
    json_error_t error;

    if (span_starts(line, "[")) {
        return err_set(e, -EINVAL,
                       "this is an array, and each task needs a line of its own; convert the file "
                       "with: jq -c '.[]'");
    }
    *out = json_loadb(line.ptr, line.len, JSON_REJECT_DUPLICATES, &error);
    if (!*out && json_error_code(&error) == json_error_duplicate_key) {
        return err_set(e, -EINVAL, "%s; keep one", error.text);
    }
    if (!*out && json_error_code(&error) == json_error_numeric_overflow) {
        return err_set(e, -EINVAL, "%s; put it in quotes", error.text);
    }
    if (!*out && memmem(line.ptr, line.len, "}\r{", 3)) {
        return err_set(e, -EINVAL,
                       "its tasks are parted by CR alone; convert the file with: tr '\\r' '\\n'");
    }
    if (!*out && (json_parse(line, out, e) < 0 || !json_is_object(*out))) {
        return err_set(e, -EINVAL, "not a JSON object (%s). Write each task on one line, as %s",
                       error.text, EXAMPLE);
    }
    return 0;
}

static int check_task(const json_t *object, struct err *e) {
    const json_t *task = json_object_get(object, "task");
    bool has_file = json_is_string(json_object_get(object, "file"));
    SCOPED(mem) char *text = task_text_of(task);

    if (!task || json_is_null(task)) {
        return has_file ? 0 : err_set(e, -EINVAL, "there is no \"task\". Write it as " EXAMPLE);
    }
    if (!text) {
        return err_set(e, -EINVAL, "\"task\" must be a string, with no NUL in it");
    }
    if (strlen(text) > HEADLESS_TASK_MAX) {
        return err_set(e, -EFBIG, "\"task\" is larger than the limit of %zu MiB",
                       HEADLESS_TASK_MAX / MIB);
    }
    return has_file || span_trim(span_of(text)).len > 0
               ? 0
               : err_set(e, -EINVAL, "\"task\" is empty. Say what to do");
}

static int take_id(struct tasks *tasks, struct task task, const json_t *id, struct err *e) {
    SCOPED(mem) char *name = task_id_name(id);
    const struct task *other = find_named(tasks, name);

    if (!id) {
        return err_set(e, -EINVAL, "there is no \"id\". Write it as " EXAMPLE);
    }
    if (!name) {
        return err_set(e, -EINVAL, "\"id\" must be a number, or a string of 1 to %d bytes",
                       TASK_ID_MAX);
    }
    if (other) {
        return err_set(e, -EINVAL, "the id \"%s\" is on line %u already; give each task its own",
                       name, other->number);
    }
    tasks->places = tasks->places ? tasks->places : json_object();
    json_object_set_new(tasks->places, name, json_integer((json_int_t)tasks->count));
    tasks->items = xgrow(tasks->items, tasks->count, sizeof task);
    tasks->items[tasks->count++] = task;
    return 0;
}

static struct span content_of(struct span line) {
    span_skip(&line, UTF8_BOM); /* as where files were joined with cat */
    return span_trim(line);
}

int tasks_check_count(const struct tasks *tasks, struct err *e) {
    size_t count = 0;

    for (struct span rest = buf_span(&tasks->text), line; span_split(&rest, '\n', &line);) {
        count += content_of(line).len > 0;
    }
    return count <= TASKS_MAX
               ? 0
               : err_set(e, -E2BIG,
                         "a batch has at most %d tasks, and this has %zu; split the file",
                         TASKS_MAX, count);
}

int tasks_add(struct tasks *tasks, struct task task, json_t **object, struct err *e) {
    SCOPED(json) json_t *parsed = NULL;

    task.line = content_of(task.line);
    if (task.line.len > 0 &&
        (parse(task.line, &parsed, e) < 0 ||
         take_id(tasks, task, json_object_get(parsed, "id"), e) < 0 || check_task(parsed, e) < 0)) {
        return e->code;
    }
    *object = json_take(&parsed);
    return 0;
}
