/*
 * files.c - what a file of anyone's is taken for: a picture, text in some encoding, certificates.
 */
#include "fuzz.h"

#include "base/base64.h"
#include "base/document.h"
#include "base/picture.h"
#include "base/roots.h"
#include "base/transcode.h"
#include "core/utf8.h"

/* A picture that passes is within the limits, and reaches the model byte for byte. */
void fuzz_picture(struct span input) {
    SCOPED(json) json_t *images = json_array();
    SCOPED(buf) struct buf decoded = ROOMY_BUF;
    struct picture picture;
    struct err e;

    if (picture_add(images, input, &picture, &e) < 0) {
        CHECK(json_array_size(images) == 0);
        CHECK((e.code == -EILSEQ) == !picture_media_type(span_head(input, 16)));
        return;
    }
    CHECK(picture.media_type == picture_media_type(span_head(input, 16)));
    CHECK(MIN(picture.width, picture.height) > 0);
    CHECK(MAX(picture.width, picture.height) <= PICTURE_SIDE_MAX);
    CHECK(base64_decode(&decoded, json_get_span(json_array_get(images, 0), "data")));
    CHECK_SAME(buf_span(&decoded), input);
}

static bool is_text(const struct buf *text) {
    return !text->overflowed && utf8_valid(buf_span(text)) && strlen(buf_text(text)) == text->len;
}

/* The strict reader and the one that guesses agree on whatever both take for Unicode. */
static void check_text(struct span bytes) {
    SCOPED(buf) struct buf guessed = BUF_INIT(3 * bytes.len);
    SCOPED(buf) struct buf strict = ROOMY_BUF;
    enum transcoded guess = transcode(bytes, &guessed);
    bool is_strict = document_convert("file", bytes, &strict, &(struct err){0}) == 0;

    CHECK(guess == TRANSCODED_NOT || is_text(&guessed));
    CHECK(is_text(&strict));
    if (is_strict && guess != TRANSCODED_NOT) {
        CHECK(guess == TRANSCODED_UNICODE);
        CHECK_SAME(buf_span(&guessed), buf_span(&strict));
    }
}

/* A bundle holds nothing but whole certificates, so a copy of it is the same. */
static void check_certificates(struct span text) {
    SCOPED(buf) struct buf bundle = ROOMY_BUF;
    SCOPED(buf) struct buf copy = ROOMY_BUF;

    CHECK((roots_add(&bundle, text) > 0) == (bundle.len > 0));
    roots_add(&copy, buf_span(&bundle));
    CHECK_SAME(buf_span(&bundle), buf_span(&copy));
}

void fuzz_encodings(struct span input) {
    check_text(input);
    check_certificates(input);
}
