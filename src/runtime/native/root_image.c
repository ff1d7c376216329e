/*
 * A root from the store: one overlay of the image's layers.
 */
#include "core/mem.h"
#include "runtime/native/root_private.h"

#define LOWER STAGE "/l"
#define WORK STORAGE "/work"

/* A mount's options must fit in a page, and have no way to spell some names. So each layer gets a
 * short one. The kernel takes no layer twice, and the higher of the two hides all of the lower. */
static void add_layers(struct plan *plan, const struct image *image, struct buf *lower) {
    root_add_own_folder(plan, LOWER);
    for (size_t i = image->layers.count; i-- > 0;) {
        struct strv higher = strv_after(image->layers, i + 1);
        if (strv_has(&higher, image->layers.items[i])) {
            continue;
        }
        SCOPED(mem) char *given = xasprintf("%s/%s", image->folder, image->layers.items[i]);
        SCOPED(mem) char *real = realpath(given, NULL);
        SCOPED(mem) char *link = xasprintf(LOWER "/%zu", i);
        plan_add(plan, "", link, (struct step){STEP_LINK, .source = real ? real : given});
        buf_printf(lower, "%s%s", lower->len > 0 ? ":" : "", link);
    }
}

void root_add_image(struct plan *plan, const struct root *root) {
    SCOPED(buf) struct buf lower = BUF_INIT(root->image->layers.count * sizeof LOWER "/127");

    add_layers(plan, root->image, &lower);
    root_add_own_folder(plan, WORK);
    SCOPED(mem) char *options = root_overlay_options(root, buf_text(&lower), WRITTEN, WORK);
    plan_add(plan, "", ROOT,
             (struct step){STEP_MOUNT, .source = "overlay", .flags = MS_NOSUID | MS_NODEV,
                           .options = options,
                           .advice = "An image needs overlayfs, and hutch's data on a local disk "
                                     "with extended attributes; point HUTCH_HOME at one, or use "
                                     "--image " ROOT_HOST " or --sandbox docker"});
    plan_add(plan, ROOT, "/tmp",
             (struct step){STEP_FOLDER, .mode = 01777, .excused = STEP_OPTIONAL});
}
