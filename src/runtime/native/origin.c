#include "runtime/native/origin.h"

#include "core/mem.h"
#include "image/registry/pull.h"
#include "runtime/docker/build.h"
#include "runtime/native/root.h"

void origin_drop(struct origin *origin) {
    free(origin->name);
    image_drop(&origin->image);
}

static const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

static int pull(const char *name, const struct launch *launch, struct err *e) {
    const struct gate_spec *gate = &launch->spec->gate;
    struct http_route route = {unless_empty(gate->proxy.http), unless_empty(gate->proxy.https),
                               gate->proxy.bypass, unless_empty(gate->ca_file)};

    int r = image_pull(name, &route, launch->notifier, launch->cancel, e);
    if (r == 0 || cancel_is_cause(r)) {
        return r;
    }
    return err_set(
        e, r, "%s. Choose another with --image, or bring it in with `hutch image import`", e->msg);
}

int origin_open(struct origin *origin, const struct launch *launch, struct err *e) {
    const struct spec *spec = launch->spec;

    if (!*spec->dockerfile) {
        origin->name = xstrdup(*spec->image ? spec->image : ROOT_HOST);
    } else if (build_for_store(launch, &origin->name, e) < 0) {
        return e->code;
    }
    if (strcmp(origin->name, ROOT_HOST) == 0) {
        return 0;
    }
    int r = image_open(origin->name, &origin->image, e);
    if (r == -ENOENT && !*spec->dockerfile && (r = pull(origin->name, launch, e)) == 0) {
        r = image_open(origin->name, &origin->image, e);
    }
    return r;
}

static int reopen(struct origin *origin, const struct storage *storage, struct err *e) {
    origin->name = xstrdup(storage->image_name);
    int r =
        strcmp(storage->image, ROOT_HOST) == 0 ? 0 : image_open(storage->image, &origin->image, e);
    return r != -ENOENT ? r
                        : err_set(e, r,
                                  "the image that the workspace was made from is gone: %s, which "
                                  "was %s. Pull or import that very image again, or remove the "
                                  "workspace with `hutch sandbox stop NAME --rm`",
                                  storage->image, storage->image_name);
}

int origin_open_kept(struct origin *origin, struct storage *storage, const struct launch *launch,
                     struct err *e) {
    if ((storage->image ? reopen(origin, storage, e) : origin_open(origin, launch, e)) < 0) {
        return e->code;
    }
    /* At each start, since the folder may have been moved, or restored from a backup. */
    const struct image *image = origin_image(origin);
    if (image && image_pin(image, storage->path, e) < 0) {
        return e->code;
    }
    return storage->image
               ? 0
               : storage_record_image(storage, image ? image->id : ROOT_HOST, origin->name, e);
}

int origin_inspect(const char *name, const struct cancel *cancel, json_t **out, struct err *e) {
    SCOPED(image) struct image image = IMAGE_INIT;

    (void)cancel;
    if (strcmp(name, ROOT_HOST) == 0) {
        return 0;
    }
    if (image_open(name, &image, e) < 0) {
        return e->code;
    }
    *out = json_incref(image.config);
    return *out ? 0
                : err_set(e, -ENODATA,
                          "the store has not kept the config of %s. Remove it with `hutch image "
                          "rm`, and bring it in again",
                          name);
}
