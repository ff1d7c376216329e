#include <endian.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "snapshot/vault/pack_format.h"

const char *pack_file_name(const char *name, const char *suffix, char out[PACK_FILE_NAME_SIZE]) {
    snprintf(out, PACK_FILE_NAME_SIZE, "%s%s", name, suffix);
    return out;
}

int pack_read_exactly(int fd, void *bytes, size_t len, uint64_t offset) {
    for (size_t done = 0; done < len;) {
        ssize_t got = pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR)) {
            return got < 0 ? -errno : -EBADMSG;
        }
        done += (size_t)MAX(got, 0);
    }
    return 0;
}

/* How many ids start with this byte or a lower one. */
static uint32_t fanout(const struct pack *pack, size_t byte) {
    uint32_t count;

    memcpy(&count, pack->index + byte * sizeof count, sizeof count);
    return be32toh(count);
}

static int open_file(int dir_fd, const char *name, const char *suffix, uint64_t *size) {
    char file[PACK_FILE_NAME_SIZE];
    SCOPED(fd) int fd = openat(dir_fd, pack_file_name(name, suffix, file), O_RDONLY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0) {
        return errno == ENOENT ? -EBADMSG : -errno;
    }
    *size = (uint64_t)st.st_size;
    return fd_take(&fd);
}

static int map_index(struct pack *pack, int dir_fd) {
    uint64_t size = 0;
    SCOPED(fd) int fd = open_file(dir_fd, pack->name, ".idx", &size);

    if (fd < 0 || size < FANOUT_SIZE + INDEX_TRAILER_SIZE) {
        return fd < 0 ? fd : -EBADMSG;
    }
    const void *index = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (index == MAP_FAILED) {
        return -errno;
    }
    pack->index = index;
    pack->index_size = size;
    pack->count = fanout(pack, 255);
    return size == FANOUT_SIZE + pack->count * sizeof(struct oid_slot) + INDEX_TRAILER_SIZE
               ? 0
               : -EBADMSG;
}

/* After a power cut, a pack that was never synced may have any part missing: most often its end. */
static int check_end(const struct pack *pack) {
    const uint8_t *wanted = pack->index + pack->index_size - INDEX_TRAILER_SIZE;
    struct oid sum;

    if (pack->size < PACK_HEADER_SIZE + OID_SIZE) {
        return -EBADMSG;
    }
    int r = pack_read_exactly(pack->fd, sum.bytes, OID_SIZE, pack->size - OID_SIZE);
    return r < 0 ? r : memcmp(sum.bytes, wanted, OID_SIZE) == 0 ? 0 : -EBADMSG;
}

int pack_open(int dir_fd, const char *name, struct pack *out) {
    struct pack pack = {0};

    snprintf(pack.name, sizeof pack.name, "%s", name);
    int r = pack.fd = open_file(dir_fd, name, ".pack", &pack.size);
    if (r < 0 || (r = map_index(&pack, dir_fd)) < 0 || (r = check_end(&pack)) < 0) {
        pack_drop(&pack);
        return r;
    }
    *out = pack;
    return 0;
}

void pack_drop(struct pack *pack) {
    if (pack->index) {
        munmap((void *)pack->index, pack->index_size);
    }
    pack->index = NULL;
    fd_drop(&pack->fd);
}

struct oid_slot pack_slot(const struct pack *pack, size_t position) {
    struct oid_slot slot;

    memcpy(&slot, pack->index + FANOUT_SIZE + position * sizeof slot, sizeof slot);
    slot.value = be32toh(slot.value);
    return slot;
}

static uint64_t leading_bytes(const struct oid *id) {
    uint64_t bytes;

    memcpy(&bytes, id->bytes, sizeof bytes);
    return be64toh(bytes);
}

/* Ids are spread evenly, so an id's second byte tells where to look first. */
uint32_t pack_find(const struct pack *pack, const struct oid *id) {
    size_t low = id->bytes[0] > 0 ? fanout(pack, id->bytes[0] - 1U) : 0;
    size_t high = MIN(fanout(pack, id->bytes[0]), pack->count);
    size_t at = low + (high - low) * id->bytes[1] / 256;
    uint64_t wanted = leading_bytes(id);

    for (size_t step = 4; low < high; step *= 2) {
        struct oid_slot slot = pack_slot(pack, at);
        uint64_t found = leading_bytes(&slot.id);
        int order = found == wanted ? memcmp(&slot.id, id, OID_SIZE) : found < wanted ? -1 : 1;

        if (order == 0) {
            return slot.value;
        }
        if (order < 0) {
            low = at + 1;
            at = low + MIN(step, (high - low) / 2);
        } else {
            high = at;
            at = high - MIN(step, (high - low + 1) / 2);
        }
        step = MIN(step, pack->count);
    }
    return 0;
}

/* Returns the length of the header. */
static int read_header(int fd, uint32_t offset, enum object_type *type, size_t *size) {
    uint8_t bytes[5]; /* enough for the largest object, and fewer than the smallest takes */
    int len = 1, r = pack_read_exactly(fd, bytes, sizeof bytes, offset);

    if (r < 0) {
        return r;
    }
    *type = bytes[0] >> 4 & 7;
    *size = bytes[0] & 15;
    for (; bytes[len - 1] & 0x80; len++) {
        if (len == sizeof bytes) {
            return -EBADMSG;
        }
        *size |= (size_t)(bytes[len] & 0x7f) << (7 * len - 3);
    }
    bool is_known = *type == OBJECT_TREE || *type == OBJECT_BLOB;
    return is_known && *size <= OBJECT_SIZE_MAX ? len : -EBADMSG;
}

/* The id vouches for the content, so what frames it is skipped unseen. */
int pack_read(int fd, struct oid_slot slot, enum object_type *type, struct buf *out) {
    size_t size = 0;
    int r = read_header(fd, slot.value, type, &size);
    if (r < 0) {
        return r;
    }
    char *content = buf_reserve(out, size);
    if (!content) {
        return -EFBIG;
    }
    uint64_t offset = (uint64_t)slot.value + (size_t)r + ZLIB_HEADER_SIZE + BLOCK_HEADER_SIZE;
    for (size_t done = 0; r >= 0 && done < size; done += BLOCK_MAX) {
        r = pack_read_exactly(fd, content + done, MIN(BLOCK_MAX, size - done), offset);
        offset += BLOCK_MAX + BLOCK_HEADER_SIZE;
    }
    if (r >= 0) {
        struct oid id = object_id(*type, (struct span){content, size});
        r = oid_equal(&id, &slot.id) ? 0 : -EBADMSG;
    }
    buf_commit(out, r == 0 ? size : 0);
    return r;
}
