#include "session/review.h"

#include "base/document.h"
#include "base/schema.h"
#include "tools/bash.h"

#define SCHEMA_MAX MIB

int review_init(struct review *review, const struct settings *settings,
                const struct notifier *notifier, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(SCHEMA_MAX);

    *review = (struct review){settings, .notifier = notifier,
                              .check_output = BUF_INIT(4 * TOOL_OUTPUT_BYTES)};
    if (!settings->schema || (settings->dry_run && document_is_stream(settings->schema))) {
        return 0;
    }
    if (document_read(settings->schema, NULL, &text, e) < 0) {
        return err_wrap(e, "--schema");
    }
    if (json_parse(buf_span(&text), &review->schema, e) < 0) {
        return err_wrap(e, "--schema: %s is not JSON", settings->schema);
    }
    return schema_verify(review->schema, e) < 0 ? err_wrap(e, "--schema: %s", settings->schema) : 0;
}

void review_drop(struct review *review) {
    json_decref(review->schema);
    json_decref(review->result);
    buf_drop(&review->check_output);
}

void review_brief(const struct review *review, struct buf *out) {
    if (review->settings->check) {
        buf_printf(out, "\n\nThe task is done only when this command succeeds: %s",
                   review->settings->check);
    }
    if (review->schema) {
        buf_add_text(out, "\n\nYour final answer must be only JSON that fits this JSON Schema: ");
        json_write(out, review->schema);
    }
}

/* A shell of its own, so that nothing the model exported or moved to can sway it. */
static enum status run_check(struct review *review, struct buf *feedback,
                             const struct cancel *cancel, struct err *e) {
    const struct settings *settings = review->settings;
    SCOPED(shell) struct shell shell;

    shell_init(&shell, review->sandbox);
    buf_clear(&review->check_output);
    review->checked = checkpointer_begin(&review->checkpointer, NULL, cancel, e) == 0 &&
                      bash_run(&(struct tool_context){&shell, .cancel = cancel}, settings->check,
                               settings->command_timeout_ms, &review->check_output,
                               &review->check_status, e) == 0;
    checkpointer_end(&review->checkpointer, cancel);
    if (!review->checked) {
        err_wrap(e, "run the check");
        return status_of_failure(e->code, STATUS_SANDBOX_ERROR);
    }
    if (review->check_status == 0) {
        notify(review->notifier, NOTICE_INFO, "the check passed");
        return STATUS_DONE;
    }
    buf_printf(feedback, "The task is not done: `%.2000s` fails. Fix the cause.\n\n%s",
               settings->check, buf_text(&review->check_output));
    notify(review->notifier, NOTICE_INFO, "the check failed with status %u", review->check_status);
    err_set(e, -EINVAL, "the check still fails, with status %u: %s", review->check_status,
            settings->check);
    return STATUS_CHECK_FAILED;
}

/* Models put JSON in a code fence, however they are asked. */
static struct span unfence(const char *answer) {
    const char *opening = strstr(answer, "```");
    const char *start = opening ? strchr(opening, '\n') : NULL;
    const char *end = start ? strstr(start, "\n```") : NULL;

    return end ? (struct span){start, (size_t)(end - start)} : span_of(answer);
}

static enum status match_schema(struct review *review, const char *answer, struct buf *feedback,
                                struct err *e) {
    SCOPED(json) json_t *value = NULL;

    if (json_parse(span_of(answer), &value, e) < 0 && json_parse(unfence(answer), &value, e) < 0) {
        err_wrap(e, "the answer is not JSON");
    } else if (schema_match(review->schema, value, e) < 0) {
        err_wrap(e, "the answer does not fit the schema");
    } else {
        json_decref(review->result);
        review->result = json_take(&value);
        return STATUS_DONE;
    }
    buf_printf(feedback, "Answer again, with only JSON that fits the schema: %s", e->msg);
    notify(review->notifier, NOTICE_INFO, "%s", e->msg);
    return STATUS_INVALID_OUTPUT;
}

static enum status judge(void *context, const char *answer, struct buf *feedback,
                         const struct cancel *cancel, struct err *e) {
    struct review *review = context;

    enum status status =
        review->settings->check ? run_check(review, feedback, cancel, e) : STATUS_DONE;
    return status == STATUS_DONE && answer && review->schema
               ? match_schema(review, answer, feedback, e)
               : status;
}

struct reviewer review_reviewer(struct review *review) {
    return (struct reviewer){judge, review};
}
