#include "mcp/content.h"

#include <ctype.h>

#include "base/base64.h"
#include "base/picture.h"
#include "core/mem.h"

#define NAME_BYTES 64
#define HASH_BYTES 7
#define IMAGES_MAX 8

/* FNV-1a */
static uint32_t hash(const char *text) {
    uint32_t sum = 2166136261U;

    for (; *text; text++) {
        sum = (sum ^ (unsigned char)*text) * 16777619U;
    }
    return sum;
}

char *mcp_tool_name(const char *server, const char *tool, bool is_taken) {
    SCOPED(mem) char *name = xasprintf("%s" MCP_NAME_SEPARATOR "%s", server, tool);
    uint32_t sum = hash(name);

    for (char *c = name; *c; c++) {
        if (!isascii((unsigned char)*c) || (!isalnum((unsigned char)*c) && *c != '-')) {
            *c = '_';
        }
    }
    if (!is_taken && strlen(name) <= NAME_BYTES) {
        return mem_take(&name);
    }
    return xasprintf("%.*s_%06x", NAME_BYTES - HASH_BYTES, name, sum & 0xffffff);
}

json_t *mcp_tool_schema(const json_t *listed) {
    json_t *given = json_object_get(listed, "inputSchema");
    json_t *schema = json_is_object(given) ? json_copy(given) : json_object();

    json_object_set_new(schema, "type", json_string("object"));
    if (!json_is_object(json_object_get(schema, "properties"))) {
        json_object_set_new(schema, "properties", json_object());
    }
    return schema;
}

static void render_image(struct span data, json_t *images, struct buf *out) {
    SCOPED(buf) struct buf bytes = BUF_INIT(data.len);
    struct picture image;
    struct err e;

    int r = !images                                 ? err_set(&e, -ENOTSUP, "none can be sent here")
            : json_array_size(images) >= IMAGES_MAX ? err_set(&e, -E2BIG, "there are too many")
            : !base64_decode(&bytes, data)          ? err_set(&e, -EBADMSG, "it is not in base64")
                                           : picture_add(images, buf_span(&bytes), &image, &e);
    if (r < 0) {
        buf_printf(out, "[an image is left out: %s]", e.msg);
    } else {
        buf_printf(out, "[image, %ux%u]", image.width, image.height);
    }
}

static void render_resource(const json_t *resource, json_t *images, struct buf *out) {
    buf_printf(out, "[resource %.500s]\n", json_get_text(resource, "uri"));
    if (!json_object_get(resource, "blob")) {
        buf_add(out, json_get_span(resource, "text"));
    } else if (span_starts(json_get_span(resource, "mimeType"), "image/")) {
        render_image(json_get_span(resource, "blob"), images, out);
    } else {
        buf_add_text(out, "[its binary content is left out]");
    }
}

static void start_line(struct buf *out) {
    buf_add_text(out, out->len > 0 && !span_ends(buf_span(out), "\n") ? "\n" : "");
}

void mcp_render(const json_t *result, json_t *images, struct buf *out) {
    const json_t *structured = json_object_get(result, "structuredContent"), *block;
    bool has_text = false;
    size_t i;

    json_array_foreach(json_object_get(result, "content"), i, block) {
        struct span type = json_get_span(block, "type");
        start_line(out);
        if (span_is(type, "text")) {
            buf_add(out, json_get_span(block, "text"));
            has_text = true;
        } else if (span_is(type, "image")) {
            render_image(json_get_span(block, "data"), images, out);
        } else if (span_is(type, "resource")) {
            render_resource(json_object_get(block, "resource"), images, out);
        } else if (span_is(type, "resource_link")) {
            buf_printf(out, "[link to %.200s: %.500s]", json_get_text(block, "name"),
                       json_get_text(block, "uri"));
        } else {
            buf_printf(out, "[content of the type %.40s is left out]", type.ptr);
        }
    }
    /* A server that gives text as well is meant to say the same in both. */
    if (structured && !json_is_null(structured) && !has_text) {
        start_line(out);
        json_write(out, structured);
    }
}
