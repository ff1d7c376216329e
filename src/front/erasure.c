#include "front/erasure.h"

#include "front/tui/recall.h"
#include "snapshot/prune.h"

int erasure_remove(struct store *store, const char *id, struct err *e) {
    if (recall_forget(id, e) < 0 || prune_conversation(id, e) < 0) {
        return e->code;
    }
    return store ? catalog_remove(store, id, e) : 0;
}
