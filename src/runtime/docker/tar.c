#include "runtime/docker/tar.h"

#include <sys/stat.h>

#define BLOCK ((size_t)512)
#define NUMBER_MAX INT64_C(077777777777)

struct header {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], type;
    char link[100], magic[8], rest[247];
};

_Static_assert(sizeof(struct header) == BLOCK, "a header is one block");

static const char zeros[2 * BLOCK];

void tar_add_padding(struct buf *out, uint64_t size) {
    buf_add(out, (struct span){zeros, -size % BLOCK});
}

void tar_add_end(struct buf *out) {
    buf_add(out, (struct span){zeros, sizeof zeros});
}

static void put_text(char *field, size_t size, const char *text) {
    memcpy(field, text, strnlen(text, size));
}

static void put_number(char *field, size_t size, uint64_t number) {
    for (size_t i = size - 1; i-- > 0; number /= 8) {
        field[i] = (char)('0' + number % 8);
    }
}

static void add_block(struct buf *out, const struct tar_member *member, char type) {
    struct header header = {.uid = "0000000", .gid = "0000000", .type = type, .magic = "ustar  "};
    unsigned checksum = 0;

    put_text(header.name, sizeof header.name, member->name);
    put_text(header.link, sizeof header.link, member->link ? member->link : "");
    put_number(header.mode, sizeof header.mode, member->mode & 07777);
    put_number(header.size, sizeof header.size, member->size);
    put_number(header.mtime, sizeof header.mtime, (uint64_t)MAX(0, MIN(member->mtime, NUMBER_MAX)));
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++) {
        checksum += ((const unsigned char *)&header)[i];
    }
    put_number(header.checksum, sizeof header.checksum, checksum);
    buf_add(out, (struct span){(const char *)&header, sizeof header});
}

/* GNU's way, which takes any bytes, as PAX's does not. */
static void add_if_long(struct buf *out, const char *text, char type) {
    size_t size = text ? strlen(text) + 1 : 0;

    if (size > sizeof((struct header){0}.name)) {
        add_block(out, &(struct tar_member){"././@LongLink", .size = size}, type);
        buf_add(out, (struct span){text, size});
        tar_add_padding(out, size);
    }
}

void tar_add_header(struct buf *out, const struct tar_member *member) {
    add_if_long(out, member->name, 'L');
    add_if_long(out, member->link, 'K');
    add_block(out, member, S_ISDIR(member->mode) ? '5' : S_ISLNK(member->mode) ? '2' : '0');
}
