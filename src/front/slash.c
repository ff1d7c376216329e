#include <ctype.h>

#include "core/mem.h"
#include "front/slash_private.h"

#define OPERANDS_MAX (64 * KIB)

const struct slash *const slash_commands[] = {
    &slash_model,   &slash_diff, &slash_undo,   &slash_apply,
    &slash_compact, &slash_net,  &slash_skills, NULL};

void slash_reply_drop(struct slash_reply *reply) {
    buf_drop(&reply->text);
    buf_drop(&reply->patch);
    free(mem_take(&reply->prompt));
}

bool slash_split(const char *prompt, struct span *name, struct span *operands) {
    struct span rest = span_trim(span_of(prompt));
    size_t len = 0;

    if (!span_skip(&rest, "/") || !isalpha((unsigned char)*rest.ptr)) {
        return false;
    }
    while (isalnum((unsigned char)rest.ptr[len]) || rest.ptr[len] == '-' || rest.ptr[len] == '_') {
        len++;
    }
    if (len < rest.len && !isspace((unsigned char)rest.ptr[len])) {
        return false;
    }
    *name = span_shift(&rest, len);
    *operands = span_trim(rest);
    return true;
}

const struct slash *slash_find(struct span name) {
    const struct slash *const *command = slash_commands;

    while (*command && !span_is_nocase(name, (*command)->name)) {
        command++;
    }
    return *command;
}

enum status slash_status_of(int code) {
    return code >= 0              ? STATUS_DONE
           : code == SANDBOX_LOST ? STATUS_SANDBOX_ERROR
                                  : status_of_failure(code, STATUS_USAGE_ERROR);
}

/* Returns where the word ends, or NULL if that is in a quote. */
static const char *read_word(const char *c, struct buf *word) {
    char quote = '\0';

    for (; *c && (quote || !isspace((unsigned char)*c)); c++) {
        if (*c == quote) {
            quote = '\0';
        } else if (!quote && (*c == '"' || *c == '\'')) {
            quote = *c;
        } else {
            c += *c == '\\' && quote != '\'' && c[1];
            buf_add_char(word, *c);
        }
    }
    return quote ? NULL : c;
}

int slash_words(const char *operands, struct strv *out, struct err *e) {
    if (strlen(operands) > OPERANDS_MAX) {
        return err_set(e, -E2BIG, "a command takes at most %zu KiB", OPERANDS_MAX / KIB);
    }
    for (const char *c = operands; *(c += strspn(c, " \t\n\v\f\r"));) {
        SCOPED(buf) struct buf word = BUF_INIT(OPERANDS_MAX);
        if (!(c = read_word(c, &word))) {
            return err_set(e, -EINVAL, "a quote is not closed; write \\ before one in a name");
        }
        strv_push(out, buf_take(&word));
    }
    return 0;
}

int slash_refuse(const struct slash *command, struct err *e) {
    return command->operands
               ? err_set(e, -EINVAL, "write: /%s %s", command->name, command->operands)
               : err_set(e, -EINVAL, "/%s takes nothing after it", command->name);
}
