#include "agent/consent.h"

#include "base/text.h"
#include "core/utf8.h"

#define REASON_BYTES_MAX 900

void consent_drop(struct consent *consent) {
    strv_drop(&consent->asked);
    strv_drop(&consent->allowed);
}

static int refuse_name(const char *name, const struct tool *const *tools, struct err *e) {
    SCOPED(buf) struct buf names = BUF_INIT(768);
    struct nearest nearest = {name};

    for (; *tools; tools++) {
        nearest_offer(&nearest, (*tools)->name);
        buf_printf(&names, "%s%s", names.len ? ", " : "", (*tools)->name);
    }
    return nearest.best ? err_set(e, -ENOENT, "--ask: there is no tool \"%.80s\"; did you mean %s?",
                                  name, nearest.best)
                        : err_set(e, -ENOENT, "--ask: there is no tool \"%.80s\". The tools are %s",
                                  name, buf_text(&names));
}

int consent_require(struct consent *consent, const char *name, const struct tool *const *tools,
                    struct err *e) {
    if (!tools_find(tools, name)) {
        return refuse_name(name, tools, e);
    }
    strv_add(&consent->asked, name);
    return 0;
}

static enum caution caution_of(const struct consent *consent) {
    return consent->caution ? *consent->caution : CAUTION_NONE;
}

/* A tool that can act as another changes things only when it does. */
static bool may_change(const struct tool *tool, const json_t *arguments) {
    return !tool->is_read_only && (!tool->acts_as || tool->acts_as(arguments));
}

static bool is_barred(const struct consent *consent, const struct tool *tool,
                      const json_t *arguments) {
    return tool && caution_of(consent) == CAUTION_REFUSE && may_change(tool, arguments);
}

static int refuse_change(struct err *e) {
    return err_set(e, -EPERM,
                   "not run: the user has made this conversation read-only. Go on with the tools "
                   "that only read and search, and say what you would change");
}

bool consent_is_needed(const struct consent *consent, const struct tool *tool,
                       const json_t *arguments) {
    if (is_barred(consent, tool, arguments)) {
        return true;
    }
    if (!tool || strv_has(&consent->allowed, tool->name)) {
        return false;
    }
    const char *other = tool->acts_as ? tool->acts_as(arguments) : NULL;
    return tool->must_ask || strv_has(&consent->asked, tool->name) ||
           (caution_of(consent) != CAUTION_NONE && may_change(tool, arguments)) ||
           (other && strv_has(&consent->asked, other) && !strv_has(&consent->allowed, other));
}

int consent_ask(struct consent *consent, const struct event_sink *sink, const struct tool *tool,
                const struct tool_call *call, json_t **edited, const struct cancel *cancel,
                struct err *e) {
    SCOPED(approval) struct approval approval = {0};

    if (is_barred(consent, tool, call->arguments)) {
        return refuse_change(e);
    }
    if (!sink->approve) {
        return err_set(e, -EPERM,
                       "not run: %s needs the user's approval, and nobody is there to give it. "
                       "Every such call will be rejected; do without it, or say what you need",
                       call->name);
    }
    if (sink->approve(sink->context, call, &approval, cancel, e) < 0) {
        return err_wrap(e, "not run");
    }
    if (approval.answer == APPROVAL_REJECTED) {
        struct span reason = span_trim(span_of(approval.reason ? approval.reason : ""));
        return err_set(e, -EPERM, "not run: the user rejected this call%s%.*s",
                       reason.len > 0 ? ", and said: " : "",
                       SPAN_ARG(utf8_head(reason, REASON_BYTES_MAX)));
    }
    if (approval.answer == APPROVAL_ALWAYS) {
        strv_add(&consent->allowed, call->name);
    }
    if (approval.arguments && !json_equal(approval.arguments, call->arguments)) {
        *edited = json_take(&approval.arguments);
    }
    /* The user may have changed their mind while the question was open. */
    return is_barred(consent, tool, *edited ? *edited : call->arguments) ? refuse_change(e) : 0;
}
