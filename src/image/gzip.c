#include "image/gzip.h"

#include <endian.h>

#include "base/zlib.h"

void gzip_add_packed(struct gzip_check *check, struct span bytes) {
    size_t fresh = MIN(bytes.len, sizeof check->trailer), kept = sizeof check->trailer - fresh;

    if (fresh > 0) {
        memmove(check->trailer, check->trailer + fresh, kept);
        memcpy(check->trailer + kept, bytes.ptr + bytes.len - fresh, fresh);
    }
}

void gzip_add_plain(struct gzip_check *check, struct span bytes) {
    check->crc = (uint32_t)zlib.crc32_z(check->crc, (const Bytef *)bytes.ptr, bytes.len);
    check->size += (uint32_t)bytes.len;
}

int gzip_judge(const struct gzip_check *check, struct err *e) {
    uint32_t stated[2];

    memcpy(stated, check->trailer, sizeof stated);
    bool is_one_member = le32toh(stated[1]) == check->size;
    return is_one_member && le32toh(stated[0]) != check->crc
               ? err_set(e, -EBADMSG, "it is damaged: gzip's checksum is wrong")
               : 0;
}
