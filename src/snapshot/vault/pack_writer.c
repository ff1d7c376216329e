#include <endian.h>
#include <sys/file.h>
#include <sys/random.h>

#include "core/fd.h"
#include "core/mem.h"
#include "snapshot/vault/pack_format.h"

/* Few writes, from memory that the processor's cache still holds. */
#define CHUNK_SIZE (256 * KIB)

#define ADLER_BASE 65521U
#define ADLER_LANES 16
#define ADLER_ROUNDS_MAX 4096U /* before a lane could overflow */

/* Sums each of sixteen lanes by itself, which compilers turn into vector instructions. */
static uint32_t adler32(struct span bytes) {
    const uint8_t *at = (const uint8_t *)bytes.ptr;
    uint64_t low = 1, high = 0;

    for (size_t rounds; (rounds = MIN(bytes.len / ADLER_LANES, ADLER_ROUNDS_MAX)) > 0;) {
        uint32_t sums[ADLER_LANES] = {0}, sums_of_sums[ADLER_LANES] = {0};

        for (size_t round = 0; round < rounds; round++, at += ADLER_LANES) {
            for (size_t lane = 0; lane < ADLER_LANES; lane++) {
                sums_of_sums[lane] += sums[lane];
                sums[lane] += at[lane];
            }
        }
        high += low * rounds * ADLER_LANES;
        for (size_t lane = 0; lane < ADLER_LANES; lane++) {
            low += sums[lane];
            high += (uint64_t)sums_of_sums[lane] * ADLER_LANES + sums[lane] * (ADLER_LANES - lane);
        }
        low %= ADLER_BASE;
        high %= ADLER_BASE;
        bytes.len -= rounds * ADLER_LANES;
    }
    for (size_t i = 0; i < bytes.len; i++) {
        low += at[i];
        high += low;
    }
    return (uint32_t)(high % ADLER_BASE << 16 | low % ADLER_BASE);
}

static void add_number(struct buf *out, uint32_t number) {
    number = htobe32(number);
    buf_add(out, (struct span){(const char *)&number, sizeof number});
}

static int write_at(int fd, struct span bytes, uint64_t offset) {
    return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : fd_write_all(fd, bytes);
}

/* The lock tells a pack that is being written from one whose writer was killed. */
static int create_file(struct pack_writer *writer) {
    char text[OID_TEXT_SIZE], file[PACK_FILE_NAME_SIZE];
    struct oid random;

    if (getrandom(&random, sizeof random, 0) < 0) {
        return -errno;
    }
    oid_format(&random, text);
    snprintf(writer->name, sizeof writer->name, "pack-%s", text);
    writer->fd = openat(writer->dir_fd, pack_file_name(writer->name, ".pack", file),
                        O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return writer->fd < 0 || flock(writer->fd, LOCK_EX) < 0 ? -errno : 0;
}

static int drain(struct pack_writer *writer) {
    int r = writer->fd < 0 ? create_file(writer) : 0;

    if (r < 0 || (r = write_at(writer->fd, buf_span(&writer->unwritten),
                               PACK_HEADER_SIZE + writer->written)) < 0) {
        return r;
    }
    writer->written += writer->unwritten.len;
    buf_clear(&writer->unwritten);
    return 0;
}

static void add_header(struct buf *out, enum object_type type, size_t size) {
    size_t byte = (size_t)type << 4 | (size & 15);

    for (size >>= 4; size > 0; size >>= 7) {
        buf_add_char(out, (char)(byte | 0x80));
        byte = size & 0x7f;
    }
    buf_add_char(out, (char)byte);
    buf_add_text(out, ZLIB_HEADER);
}

static int add_blocks(struct pack_writer *writer, struct span content) {
    do {
        struct span block = span_shift(&content, BLOCK_MAX);
        char header[BLOCK_HEADER_SIZE] = {(char)(content.len == 0), (char)block.len,
                                          (char)(block.len >> 8), (char)~block.len,
                                          (char)(~block.len >> 8)};
        int r = writer->unwritten.len >= CHUNK_SIZE ? drain(writer) : 0;
        if (r < 0) {
            return r;
        }
        buf_add(&writer->unwritten, (struct span){header, sizeof header});
        buf_add(&writer->unwritten, block);
    } while (content.len > 0);
    return 0;
}

int pack_writer_add(struct pack_writer *writer, enum object_type type, const struct oid *id,
                    struct span content) {
    if (oid_map_get(&writer->offsets, id)) {
        return 0;
    }
    int r = content.len > OBJECT_SIZE_MAX       ? -EFBIG
            : writer->written >= PACK_FULL_SIZE ? pack_writer_seal(writer)
                                                : 0;
    if (r < 0) {
        return r;
    }
    uint64_t start = writer->written + writer->unwritten.len;
    add_header(&writer->unwritten, type, content.len);
    if ((r = add_blocks(writer, content)) < 0) {
        writer->written = MIN(writer->written, start);
        buf_truncate(&writer->unwritten, start - writer->written);
        return r;
    }
    add_number(&writer->unwritten, adler32(content));
    oid_map_set(&writer->offsets, id, (uint32_t)(PACK_HEADER_SIZE + start));
    return 0;
}

int pack_writer_read(struct pack_writer *writer, const struct oid *id, enum object_type *type,
                     struct buf *out) {
    struct oid_slot slot = {oid_map_get(&writer->offsets, id), *id};

    if (slot.value == 0) {
        return -ENOENT;
    }
    int r = writer->unwritten.len > 0 ? drain(writer) : 0;
    return r < 0 ? r : pack_read(writer->fd, slot, type, out);
}

/* The checksum starts with the count, so it cannot be made while the objects go by. */
static int finish_pack(struct pack_writer *writer, struct oid *sum) {
    SCOPED(buf) struct buf chunk = BUF_INIT(CHUNK_SIZE);
    uint64_t size = PACK_HEADER_SIZE + writer->written;
    SHA_CTX sha;

    buf_add_text(&chunk, "PACK");
    add_number(&chunk, 2);
    add_number(&chunk, (uint32_t)writer->offsets.count);
    int r = write_at(writer->fd, buf_span(&chunk), 0);

    buf_clear(&chunk);
    char *bytes = buf_reserve(&chunk, MIN(size, CHUNK_SIZE));
    sha1_start(&sha);
    for (uint64_t done = 0; r == 0 && done < size; done += CHUNK_SIZE) {
        size_t len = MIN(size - done, CHUNK_SIZE);
        if ((r = pack_read_exactly(writer->fd, bytes, len, done)) == 0) {
            sha1_add(&sha, (struct span){bytes, len});
        }
    }
    *sum = sha1_finish(&sha);
    if (r < 0 || (r = write_at(writer->fd, oid_span(sum), size)) < 0) {
        return r;
    }
    /* An object that failed half-way may have left more. */
    return ftruncate(writer->fd, (off_t)size + OID_SIZE) < 0 ? -errno : 0;
}

static int compare_slots(const void *a, const void *b) {
    return memcmp(&((const struct oid_slot *)a)->id, &((const struct oid_slot *)b)->id, OID_SIZE);
}

static void format_index(const struct oid_map *offsets, const struct oid *sum, struct buf *out) {
    SCOPED(mem) struct oid_slot *slots = xcalloc(offsets->count, sizeof *slots);
    uint32_t count = 0;

    for (size_t i = 0; i < offsets->capacity; i++) {
        if (offsets->slots[i].value != 0) {
            slots[count] = offsets->slots[i];
            slots[count++].value = htobe32(offsets->slots[i].value);
        }
    }
    qsort(slots, count, sizeof *slots, compare_slots);
    for (uint32_t byte = 0, below = 0; byte < 256; byte++) {
        while (below < count && slots[below].id.bytes[0] == byte) {
            below++;
        }
        add_number(out, below);
    }
    buf_add(out, (struct span){(const char *)slots, count * sizeof *slots});
    buf_add(out, oid_span(sum));

    struct oid own_sum = sha1_of(buf_span(out));
    buf_add(out, oid_span(&own_sum));
}

static int publish_index(const struct pack_writer *writer, struct span index) {
    char draft[PACK_FILE_NAME_SIZE], final[PACK_FILE_NAME_SIZE];
    int dir_fd = writer->dir_fd;
    SCOPED(fd)
    int fd = openat(dir_fd, pack_file_name(writer->name, ".tmp", draft),
                    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    int r = fd < 0 ? -errno : fd_write_all(fd, index);
    if (r < 0) {
        return r;
    }
    if (writer->is_durable && (fsync(writer->fd) < 0 || fsync(fd) < 0)) {
        return -errno;
    }
    return renameat(dir_fd, draft, dir_fd, pack_file_name(writer->name, ".idx", final)) < 0 ? -errno
                                                                                            : 0;
}

static void reset(struct pack_writer *writer) {
    fd_drop(&writer->fd);
    buf_drop(&writer->unwritten);
    oid_map_drop(&writer->offsets);
    writer->written = 0;
}

int pack_writer_seal(struct pack_writer *writer) {
    SCOPED(buf) struct buf index = BUF_INIT(SIZE_MAX);
    struct oid sum;

    if (writer->offsets.count == 0) {
        return 0;
    }
    int r = drain(writer);
    if (r < 0 || (r = finish_pack(writer, &sum)) < 0) {
        return r;
    }
    format_index(&writer->offsets, &sum, &index);
    if ((r = publish_index(writer, buf_span(&index))) < 0) {
        return r;
    }
    reset(writer);
    return 0;
}

void pack_writer_drop(struct pack_writer *writer) {
    char file[PACK_FILE_NAME_SIZE];

    if (writer->fd >= 0) {
        unlinkat(writer->dir_fd, pack_file_name(writer->name, ".tmp", file), 0);
        unlinkat(writer->dir_fd, pack_file_name(writer->name, ".pack", file), 0);
    }
    reset(writer);
}
