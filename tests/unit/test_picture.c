#include "base/base64.h"
#include "base/picture.h"
#include "core/mem.h"
#include "unit.h"

/* Framing only: no pixel of these would decode. */
#define PNG(size, rest) \
    "\x89PNG\r\n\x1a\n\0\0\0\rIHDR" size "\1\0\0\0\0sum." rest "\0\0\0\0IENDsum."
#define PIXELS "\0\0\0\1IDATxsum."

static const struct {
    const char *media_type;
    struct span bytes;
} images[] = {
    {"image/png", BYTES(PNG("\0\0\1\2\0\0\0\3", PIXELS))},
    /* A thumbnail with an end of its own, a table, and a stuffed byte and a restart in the scan. */
    {"image/jpeg", BYTES("\xff\xd8\xff\xe1\0\6\xff\xd8\xff\xd9\xff\xc2\0\7\10\0\3\1\2"
                         "\xff\xc4\0\7tttt.\xff\xda\0\2x\xff\0x\xff\xd0x\xff\xff\xd9")},
    {"image/gif", BYTES("GIF89a\2\1\3\0\x80\0\0rgbrgb!\xfe\1;\0,\0\0\0\0\2\1\3\0\0\2\1;\0;")},
    {"image/webp", BYTES("RIFF\26\0\0\0WEBPVP8 \n\0\0\0tag\x9d\1\x2a\2\1\3\0")},
    {"image/webp", BYTES("RIFF\22\0\0\0WEBPVP8L\5\0\0\0\x2f\1\x81\0\0\0")},
    {"image/webp", BYTES("RIFF\32\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0\1\1\0\2\0\0ANIM")},
};

TEST(each_format_is_measured_and_refused_if_cut_anywhere) {
    for (size_t i = 0; i < COUNT(images); i++) {
        struct picture image = {0};
        struct err e;

        expect_number(images[i].media_type, picture_inspect(images[i].bytes, &image, &e), 0);
        assert_string_equal(image.media_type, images[i].media_type);
        assert_true(image.width == 258 && image.height == 3);
        for (size_t len = 0; len < images[i].bytes.len; len++) {
            SCOPED(mem) char *copy = xmemdup(images[i].bytes.ptr, len);
            assert_true(picture_inspect((struct span){copy, len}, &image, &e) < 0);
            assert_true(len < 16 || strstr(e.msg, "cut short"));
        }
    }
}

TEST(what_a_server_would_refuse_is_refused) {
    static const struct {
        const char *name;
        struct span bytes;
        int want;
    } rows[] = {
        {"8000 wide", BYTES(PNG("\0\0\x1f\x40\0\0\0\1", PIXELS)), 0},
        {"8001 high", BYTES(PNG("\0\0\0\1\0\0\x1f\x41", PIXELS)), -EFBIG},
        {"no width", BYTES(PNG("\0\0\0\0\0\0\0\1", PIXELS)), -EBADMSG},
        {"no pixels", BYTES(PNG("\0\0\0\1\0\0\0\1", "")), -EBADMSG},
        {"sound", BYTES("RIFF\4\0\0\0WAVEfmt "), -EILSEQ},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        expect_number(rows[i].name,
                      picture_inspect(rows[i].bytes, &(struct picture){0}, &(struct err){0}),
                      rows[i].want);
    }
}

TEST(the_largest_image_is_five_mebibytes_in_a_message) {
    SCOPED(mem) char *file = xcalloc(PICTURE_BYTES_MAX + 1, 1);
    SCOPED(json) json_t *list = json_array();
    SCOPED(buf) struct buf decoded = BUF_INIT(PICTURE_BYTES_MAX);
    struct span largest = {file, PICTURE_BYTES_MAX};
    struct err e;

    memcpy(file, images[0].bytes.ptr, images[0].bytes.len);
    assert_int_equal(picture_add(list, (struct span){file, largest.len + 1}, NULL, &e), -EFBIG);
    assert_int_equal(picture_add(list, largest, NULL, &e), 0);
    assert_int_equal(json_array_size(list), 1);
    struct span data = json_get_span(json_array_get(list, 0), "data");
    assert_int_equal(data.len, 5 * MIB);
    assert_true(base64_decode(&decoded, data) && span_equal(buf_span(&decoded), largest));
    assert_string_equal(json_get_text(json_array_get(list, 0), "media_type"), "image/png");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_is_measured_and_refused_if_cut_anywhere),
        cmocka_unit_test(what_a_server_would_refuse_is_refused),
        cmocka_unit_test(the_largest_image_is_five_mebibytes_in_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
