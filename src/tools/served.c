#include "tools/served.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "mcp/content.h"
#include "tools/bash.h"
#include "tools/capture.h"

#define DESCRIPTION_BYTES (4 * KIB)

static int call_inside(const struct served *served, const struct tool_context *context,
                       const json_t *arguments, json_t **result, struct buf *out, struct err *e) {
    SCOPED(vigil) struct vigil vigil;
    struct mcp_wait wait = {context->shell->sandbox, &vigil, context->cancel};
    struct err ending;

    if (vigil_begin(&vigil, wait.sandbox, e) < 0) {
        return e->code;
    }
    int r = mcp_call_tool(served->client, &wait, served->true_name, arguments, result, e);
    if (vigil_end(&vigil, context->cancel, &ending) == SANDBOX_LOST) {
        *e = ending;
        r = e->code;
    }
    bash_add_mishaps(context, &vigil.mishaps, out);
    return r;
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    const struct served *served = context->tool->data;
    struct mcp_client *client = served->client;
    SCOPED(capture) struct capture capture = CAPTURE_INIT(tool_output_bytes(context));
    SCOPED(buf) struct buf text = BUF_INIT(4 * PEER_MESSAGE_MAX);
    SCOPED(json) json_t *result = NULL;

    int r = client->is_on_host
                ? mcp_call_tool(client, &(struct mcp_wait){.cancel = context->cancel},
                                served->true_name, arguments, &result, e)
                : call_inside(served, context, arguments, &result, out, e);
    if (sandbox_is_fatal(r)) {
        return r;
    }
    if (r < 0) {
        return err_set(e, r, "the server %s failed%s: %s", client->name,
                       client->peer ? "" : ", and will be started afresh for the next call",
                       e->msg);
    }
    mcp_render(result, context->images, &text);
    capture_add(&capture, buf_span(&text));
    tool_end_line(out);
    capture_render(&capture, "", out);
    return json_is_true(json_object_get(result, "isError"))
               ? err_set(e, -EIO, "%s failed", served->tool.name)
               : 0;
}

struct served *served_new(struct mcp_client *client, const json_t *listed, char *name) {
    struct served *served = xcalloc(1, sizeof *served);
    struct span description = span_trim(json_get_span(listed, "description"));

    description = utf8_head(description.len > 0 ? description : json_get_span(listed, "title"),
                            DESCRIPTION_BYTES);
    served->client = client;
    served->true_name = xstrdup(json_get_text(listed, "name"));
    served->tool = (struct tool){
        name,
        xmemdup(description.ptr, description.len),
        .run = run,
        .keeps_own_time = true,
        .must_ask = client->is_on_host,
        .schema = mcp_tool_schema(listed),
        .data = served,
    };
    return served;
}

void served_free(struct served *served) {
    free((char *)served->tool.name);
    free((char *)served->tool.description);
    json_decref(served->tool.schema);
    free(served->true_name);
    free(served);
}
