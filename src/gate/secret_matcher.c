/*
 * The automaton of Aho and Corasick. There are few texts and they are long, so most nodes have one
 * child, and a list of children does as well as a table.
 */
#include "gate/secret_matcher.h"

#include "core/mem.h"

#define ROOT 0 /* is no node's child, so it also ends a list */

/* Stands for the beginning of one or more texts. */
struct node {
    uint32_t child, sibling;
    uint32_t fallback; /* the longest ending of this one that is a node too */
    uint32_t found, undecided;
    uint8_t byte;
};

struct matcher {
    struct node *nodes;
    uint32_t count;

    /* Bit n is set for the bytes that some text has at offset n, or that lie past its end. */
    uint8_t offsets[256];
};

struct matcher *matcher_new(void) {
    struct matcher *matcher = xcalloc(1, sizeof *matcher);

    matcher->nodes = xgrow(NULL, matcher->count++, sizeof *matcher->nodes);
    return matcher;
}

void matcher_free(struct matcher *matcher) {
    if (matcher) {
        free(matcher->nodes);
        free(matcher);
    }
}

static uint32_t find_child(const struct node *nodes, uint32_t parent, uint8_t byte) {
    uint32_t child = nodes[parent].child;

    while (child != ROOT && nodes[child].byte != byte) {
        child = nodes[child].sibling;
    }
    return child;
}

void matcher_add(struct matcher *matcher, struct span text) {
    uint32_t at = ROOT;

    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = (uint8_t)text.ptr[i];
        uint32_t child = find_child(matcher->nodes, at, byte);

        if (child == ROOT) {
            child = matcher->count++;
            matcher->nodes = xgrow(matcher->nodes, child, sizeof *matcher->nodes);
            matcher->nodes[child] =
                (struct node){.sibling = matcher->nodes[at].child, .byte = byte};
            matcher->nodes[at].child = child;
            matcher->nodes[at].undecided = (uint32_t)i;
        }
        matcher->offsets[byte] |= (uint8_t)(i < 8 ? 1U << i : 0);
        at = child;
    }
    matcher->nodes[at].found = (uint32_t)text.len;
    for (size_t byte = 0; text.len > 0 && text.len < 8 && byte < COUNT(matcher->offsets); byte++) {
        matcher->offsets[byte] |= (uint8_t)(0xffU << text.len);
    }
}

static uint32_t step(const struct node *nodes, uint32_t at, uint8_t byte) {
    uint32_t child;

    while ((child = find_child(nodes, at, byte)) == ROOT && at != ROOT) {
        at = nodes[at].fallback;
    }
    return child;
}

/* Breadth first, since a fallback is always nearer the root. */
void matcher_finish(struct matcher *matcher) {
    SCOPED(mem) uint32_t *queue = xcalloc(matcher->count, sizeof *queue);
    struct node *nodes = matcher->nodes;

    for (size_t next = 0, end = 1; next < end; next++) {
        uint32_t parent = queue[next];

        for (uint32_t child = nodes[parent].child; child != ROOT; child = nodes[child].sibling) {
            struct node *node = &nodes[child];

            node->fallback =
                parent == ROOT ? ROOT : step(nodes, nodes[parent].fallback, node->byte);
            node->found = MAX(node->found, nodes[node->fallback].found);
            node->undecided = MAX(node->undecided, nodes[node->fallback].undecided);
            queue[end++] = child;
        }
    }
}

/* Passes over places where no text begins, going by their first four bytes. */
static size_t skip(const uint8_t *offsets, const uint8_t *bytes, size_t at, size_t len) {
    while (at + 4 <= len && !(offsets[bytes[at]] & offsets[bytes[at + 1]] >> 1 &
                              offsets[bytes[at + 2]] >> 2 & offsets[bytes[at + 3]] >> 3 & 1)) {
        at++;
    }
    return at;
}

size_t matcher_scan(const struct matcher *matcher, struct match *match, struct span bytes) {
    const struct node *nodes = matcher->nodes;
    const uint8_t *ptr = (const uint8_t *)bytes.ptr;
    uint32_t node = match->node, found = 0;
    size_t at = 0;

    while (at < bytes.len && found == 0) {
        if (node == ROOT) {
            at = skip(matcher->offsets, ptr, at, bytes.len);
        }
        node = step(nodes, node, ptr[at++]);
        found = nodes[node].found;
    }
    *match = (struct match){node, found, nodes[node].undecided};
    return at;
}
