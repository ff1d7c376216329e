/*
 * wire.c - what keeper and guest read from each other.
 */
#include "fuzz.h"

#include "gate/message.h"
#include "gate/spec.h"
#include "keeper/flow.h"
#include "wire/channel.h"
#include "wire/message.h"
#include "wire/trunk.h"

/* The frames, written again, are the bytes that were taken. */
static void play_frames(struct pieces *pieces, struct buf *story) {
    SCOPED(buf) struct buf in = ROOMY_BUF;
    struct span all = pieces->rest, piece;
    struct frame frame;
    int r = -EAGAIN;

    while (r == -EAGAIN && pieces_next(pieces, &piece)) {
        buf_add(&in, piece);
        while ((r = frame_next(&in, &frame)) == 0) {
            CHECK(frame.type > 0 && frame.type < FRAME_TYPE_LIMIT);
            CHECK(frame.body.len <= FRAME_BODY_MAX && frame_append(story, &frame));
        }
        CHECK(r != -EAGAIN || in.len < FRAME_HEADER_SIZE + FRAME_BODY_MAX);
    }
    CHECK_SAME(buf_span(story), span_head(all, story->len));
    buf_printf(story, "%d", r);
}

/* As a worker or a client reads them, after it has spent its whole window. */
static void play_channel(struct pieces *pieces, struct buf *story) {
    SCOPED(channel) struct channel channel = CHANNEL_INIT(-1);
    struct frame frame;
    int r = -EAGAIN;

    channel.credit = 0;
    for (struct span piece; r == -EAGAIN && pieces_next(pieces, &piece);) {
        CHECK(buf_add(&channel.in, piece));
        while ((r = channel_next(&channel, &frame)) == 0) {
            CHECK(frame.type != FRAME_CREDIT && frame_append(story, &frame));
        }
        CHECK(channel.credit <= FRAME_WINDOW && channel_room(&channel) <= FRAME_BODY_MAX);
    }
    buf_printf(story, "%d %zu", r, channel.credit);
}

void fuzz_frames(struct span input) {
    check_any_split(input, play_frames);
    check_any_split(input, play_channel);
}

/* A frame in 8 bytes, so that windows are soon full: a choice for the caller, the type, 3 bytes of
 * length, and 3 of a number that starts the body. */
static struct frame take_sketch(struct span *input, uint32_t *choice, uint32_t *number) {
    static char body[FRAME_BODY_MAX];

    *choice = take_number(input, 1);
    uint32_t type = take_number(input, 1) % FRAME_TYPE_LIMIT;
    size_t len = take_number(input, 3) % (FRAME_BODY_MAX + 1);
    *number = take_number(input, 3);
    memcpy(body, &(uint32_t){htobe32(*number)}, sizeof *number);
    return (struct frame){type ? (enum frame_type)type : FRAME_DATA, 0, {body, len}};
}

/* The keeper hangs up at a refusal. Here the frame is passed over, to get further. */
void fuzz_flow(struct span input) {
    struct flow flow = {0};
    uint64_t sent[2] = {0}, given_back[2] = {0};
    size_t openings = 0, endings = 0;
    uint32_t choice, credit;

    while (input.len > 0) {
        struct frame frame = take_sketch(&input, &choice, &credit);
        enum direction way = choice & 1 ? UP : DOWN, back = choice & 1 ? DOWN : UP;
        struct flow tried = flow;
        if (!flow_admit(&tried, way, &frame)) {
            continue;
        }
        flow = tried;
        openings += frame.type == FRAME_OPEN;
        CHECK(openings == 1 && (way == DOWN || endings == 0));
        endings += frame.type == FRAME_END;

        bool is_order =
            frame.type == FRAME_OPEN || frame.type == FRAME_EOF || frame.type == FRAME_CONTROL;
        bool is_result =
            frame.type == FRAME_STDERR || frame.type == FRAME_REPLY || frame.type == FRAME_END;
        CHECK(frame.type == FRAME_DATA || frame.type == FRAME_CREDIT ||
              (way == DOWN ? is_order : is_result));
        CHECK(frame_cost(&frame) > 0 || frame.body.len <= ENDING_MAX);
        CHECK(frame.type != FRAME_CREDIT || (frame.body.len == 4 && credit >= FRAME_CREDIT_MIN));

        sent[way] += frame_cost(&frame);
        given_back[back] += frame.type == FRAME_CREDIT ? credit : 0;
        CHECK(sent[way] - given_back[way] <= FRAME_WINDOW && given_back[back] <= sent[back]);
    }
}

static void drop_lists(struct strv *const lists[]) {
    while (*++lists) {
        strv_drop(*lists);
    }
}

/* Defines recode_NAME(), which decodes a message and encodes it again. The rest are its lists. */
#define RECODER(name, ...)                                         \
    static bool recode_##name(struct codec *in, struct buf *out) { \
        struct name m = {0};                                       \
        bool ok = name##_code(in, &m);                             \
        CHECK(!ok || name##_code(ENCODE_TO(out), &m));             \
        drop_lists((struct strv *[]){NULL, ##__VA_ARGS__, NULL});  \
        return ok;                                                 \
    }

/* clang-format off */
#define MESSAGES(X) \
    X(guest_setup, &m.own_folders, &m.host_folders, &m.mount_points) X(guest_info, &m.env) \
    X(opening) X(exec_request, &m.argv, &m.env) X(exec_reply, &m.env) X(control) \
    X(file_request) X(read_request) X(read_reply) X(write_request) X(stat_request) \
    X(remove_request) X(put_request) X(scan_request, &m.globs, &m.paths, &m.above) \
    X(edit_request) X(edit_reply) X(search_request, &m.excluded) X(search_reply) X(entry) \
    X(line_opening) X(naming) X(routing) \
    X(gate_command) X(gate_record) X(gate_status, &m.ports) X(gate_spec, &m.rules)
/* clang-format on */

MESSAGES(RECODER)

/* The input is read as every message. Only a truth value has more than one spelling. */
void fuzz_messages(struct span input) {
#define ROW(name, ...) recode_##name,
    static bool (*const recoders[])(struct codec *, struct buf *) = {MESSAGES(ROW)};
    SCOPED(buf) struct buf again = ROOMY_BUF;
    struct err e;

    for (size_t i = 0; i < COUNT(recoders); i++) {
        struct codec in = {.in = input};
        buf_clear(&again);
        if (!recoders[i](&in, &again)) {
            continue;
        }
        CHECK(!in.failed && again.len == input.len - in.in.len);
        for (size_t at = 0; at < again.len; at++) {
            CHECK(again.ptr[at] == input.ptr[at] || (again.ptr[at] == 1 && input.ptr[at] != 0));
        }
        CHECK(!recoders[i](DECODE_FROM(span_head(input, again.len - 1)), &again));
    }
    int r = ending_decode(input, &e);
    CHECK(input.len == 0 ? r == 0 : r < 0 && r >= -4095);
}

#define LINES_MAX 4

/* What the other end of a trunk could know of one line. */
struct account {
    struct line *line;
    bool echoes;
    int64_t may_send, may_get;
};

static void on_bytes(void *context, struct span bytes) {
    struct account *account = context;

    account->may_send -= (int64_t)bytes.len;
    CHECK(account->may_send >= 0);
    (account->echoes ? line_to_peer : line_to_socket)(account->line, bytes);
}

static void on_end(void *context) {
    line_end_peer(((struct account *)context)->line);
    line_end_socket(((struct account *)context)->line);
}

static void on_close(void *context) {
    ((struct account *)context)->line = NULL;
}

struct peer {
    struct account accounts[16];
    struct account *addressed;
};

static struct account *account_of(struct peer *peer, uint32_t channel) {
    return &peer->accounts[(channel >> 27 & 8) | (channel & 7)];
}

static void on_line(void *owner, struct line *line, const struct line_opening *opening) {
    static const struct line_filter filter = {on_bytes, NULL, on_end, NULL, on_close};
    struct account *account = ((struct peer *)owner)->addressed;

    CHECK(!account->line && opening->port <= UINT16_MAX);
    *account = (struct account){line, opening->address & 1, LINE_WINDOW_MIN, LINE_WINDOW_MIN};
    line_set_filter(line, &filter, account);
}

static void on_frame(void *owner, const struct frame *frame) {
    struct account *account = account_of(owner, frame->channel);
    struct span body = frame->body;

    CHECK(account->line || frame->type == FRAME_CLOSE);
    account->may_get -= frame->type == FRAME_DATA ? (int64_t)body.len : 0;
    account->may_send += frame->type == FRAME_CREDIT ? take_number(&body, 4) : 0;
    CHECK(account->may_get >= 0 && account->may_send <= (int64_t)(512 * KIB));
}

/* The first byte picks the end. Its lines have no sockets, and either echo or stall. */
void fuzz_trunk(struct span input) {
    static const struct trunk_ops ops = {on_frame, on_line};
    enum trunk_end end = take_number(&input, 1) & 1 ? TRUNK_KEEPER : TRUNK_GUEST;
    struct peer peer = {0};
    struct trunk trunk;
    uint32_t choice, number;

    CHECK(trunk_init(&trunk, end, &ops, &peer, &(struct err){0}) == 0);
    trunk.lines_max = LINES_MAX;
    for (bool is_lawful = true; is_lawful && input.len > 0;) {
        struct frame frame = take_sketch(&input, &choice, &number);
        frame.channel = TRUNK_CHANNEL | (choice & 8) << 27 | 8 | (choice & 7);
        peer.addressed = account_of(&peer, frame.channel);
        peer.addressed->may_get += frame.type == FRAME_CREDIT ? number : 0;
        is_lawful = trunk_take(&trunk, &frame);
        CHECK(trunk.line_count <= LINES_MAX);
        if (!(choice & 16)) {
            trunk_settle(&trunk);
        }
    }
    trunk_drop(&trunk);
    CHECK(trunk.line_count == 0);
}
