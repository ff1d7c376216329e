#include "serve/rpc/boxes.h"

#include "core/mem.h"
#include "sandbox/shell.h"
#include "serve/rpc/options.h"
#include "serve/rpc/seats.h"
#include "session/bare.h"
#include "session/setup.h"

struct box {
    struct box *next;
    struct settings settings;
    struct bare bare;
    struct seats seats;
    struct rpc_call *listener; /* that is making or leaving it, and gets its notices */
    bool is_left;
};

/* A call that works in a box. It lives on that call's stack. */
struct box_user {
    struct box_user *next;
    struct box *box;
    struct rpc_call *call;
};

static void box_drop(struct box **variable) {
    SCOPED(mem) struct box *box = mem_take(variable);

    if (box) {
        bare_drop(&box->bare);
        settings_drop(&box->settings);
    }
}

static struct box *box_new(struct rpc_call *listener) {
    struct box *box = xcalloc(1, sizeof *box);

    box->settings = SETTINGS_INIT;
    box->listener = listener;
    seats_init(&box->seats);
    return box;
}

static void pass_notice(void *context, const struct notice *notice) {
    const struct box *box = context;

    if (box->listener) {
        struct notifier notifier = rpc_call_notifier(box->listener);
        notifier.notify(notifier.context, notice);
    }
}

static const char *id_of(const struct box *box) {
    return box->bare.sandbox->started.id;
}

/* Under the lock. */
static int find(const struct rpc_call *call, struct box ***out, struct err *e) {
    const char *id = json_string_value(json_object_get(call->params, "sandbox"));
    struct box **link = &call->boxes->first;

    if (!id && (!*link || (*link)->next)) {
        return err_set(e, RPC_USAGE,
                       *link ? "name one of the sandboxes with \"sandbox\""
                             : "there is no sandbox; call create or attach first");
    }
    while (id && *link && strcmp(id_of(*link), id) != 0) {
        link = &(*link)->next;
    }
    *out = link;
    return *link ? 0 : err_set(e, SANDBOX_LOST, "this client holds no sandbox \"%.60s\"", id);
}

/* Coming. */

static int describe(const struct box *box, const struct cancel *cancel, json_t *result,
                    struct err *e) {
    const struct sandbox *sandbox = box->bare.sandbox;

    /* clang-format off */
    json_object_update_new(result, json_pack("{s:s, s:s, s:o, s:o, s:o, s:o}",
        "sandbox", id_of(box),
        "runtime", sandbox->started.runtime,
        "image", json_text_of(*sandbox->started.image ? sandbox->started.image : NULL),
        "cwd", json_text_of(sandbox->guest.workspace),
        "shell", json_text_of(*sandbox->guest.shell ? sandbox->guest.shell : NULL),
        "user", json_text_of(strv_getenv(&sandbox->guest.env, "USER"))));
    /* clang-format on */
    return rpc_describe_ports(sandbox, cancel, result, e);
}

/* Takes the box, unless it fails. */
static int admit(struct rpc_call *call, struct box **box, json_t *result, struct err *e) {
    struct boxes *boxes = call->boxes;
    struct strv *env = &(*box)->bare.sandbox->guest.env;
    const struct strv *asked = &(*box)->bare.project.env;

    shell_set_unattended(env);
    for (size_t i = 0; i < asked->count; i++) {
        strv_putenv(env, asked->items[i]);
    }
    if (describe(*box, &call->cancel, result, e) < 0) {
        return e->code;
    }
    (*box)->listener = NULL;
    pthread_mutex_lock(&boxes->lock);
    (*box)->next = boxes->first;
    boxes->first = mem_take(box);
    pthread_mutex_unlock(&boxes->lock);
    return 0;
}

/* To a copy's snapshots, a box's whole life is one turn of one call. */
static int start(struct bare *bare, const struct cancel *cancel, struct err *e) {
    const struct checkpointer checkpointer = checkpoints_checkpointer(&bare->checkpoints);
    SCOPED(buf) struct buf no_news = BUF_INIT(0);

    if (bare_start(bare, CHECKPOINTS_COPY_ONLY, cancel, e) < 0 ||
        checkpoints_begin_turn(&bare->checkpoints, 0, &no_news, cancel, e) < 0) {
        return e->code;
    }
    return checkpointer_begin(&checkpointer, NULL, cancel, e);
}

static int create(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(box) struct box *box = box_new(call);

    if (rpc_load_settings(call, call->boxes->flags, &box->settings, e) < 0 ||
        bare_prepare(&box->bare, &box->settings, (struct notifier){pass_notice, box},
                     (struct observer){0}, e) < 0) {
        return e->code = RPC_USAGE;
    }
    if (start(&box->bare, &call->cancel, e) < 0 && !cancel_is_cause(e->code)) {
        return e->code = setup_status(e->code) == STATUS_USAGE_ERROR ? RPC_USAGE : RPC_NO_START;
    }
    return cancel_check(&call->cancel, e) < 0 ? e->code : admit(call, &box, result, e);
}

const struct rpc_method rpc_create = {
    "create", create, {{"options", RPC_OBJECT}, {"project", RPC_PATH}}, .needs_no_sandbox = true};

static int attach(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(box) struct box *box = box_new(call);

    if (project_attach(json_get_text(call->params, "sandbox"), &(struct notifier){pass_notice, box},
                       &call->cancel, &box->bare.sandbox, e) < 0) {
        return e->code;
    }
    return admit(call, &box, result, e);
}

const struct rpc_method rpc_attach = {
    "attach", attach, {{"sandbox", RPC_TEXT, true}}, .needs_no_sandbox = true};

/* Working. */

static int enter(struct box_user *user, struct err *e) {
    struct rpc_call *call = user->call;
    struct box **link = NULL;

    pthread_mutex_lock(&call->boxes->lock);
    int r = find(call, &link, e);
    if (r >= 0) {
        user->box = *link;
        user->next = call->boxes->users;
        call->boxes->users = user;
    }
    pthread_mutex_unlock(&call->boxes->lock);
    return r;
}

/* Returns whether the box is being left. */
static bool vacate(struct box_user *user) {
    struct boxes *boxes = user->call->boxes;
    struct box_user **link = &boxes->users;

    pthread_mutex_lock(&boxes->lock);
    while (*link != user) {
        link = &(*link)->next;
    }
    *link = user->next;
    bool is_left = user->box->is_left;
    pthread_cond_broadcast(&boxes->vacated);
    pthread_mutex_unlock(&boxes->lock);
    return is_left;
}

int boxes_visit(struct rpc_call *call, const struct rpc_method *method, json_t *result,
                struct err *e) {
    struct box_user user = {.call = call};
    struct seat seat = {.is_for_command = method == &rpc_exec};

    if (enter(&user, e) < 0) {
        return e->code;
    }
    call->sandbox = *user.box->bare.sandbox;
    call->sandbox.notifier = rpc_call_notifier(call);
    call->sandbox.observer = (struct observer){0};
    int r = seats_take(&user.box->seats, &seat, &call->sandbox.notifier, &call->cancel, e);
    r = r < 0 ? r : method->run(call, result, e);
    seats_give_back(&user.box->seats, &seat);
    return vacate(&user) && r < 0 ? err_set(e, SANDBOX_LOST, "the sandbox was closed") : r;
}

/* Going. */

/* Under the lock. Returns whether there were any. */
static bool cancel_users(const struct boxes *boxes, const struct box *box) {
    bool has_any = false;

    for (const struct box_user *user = boxes->users; user; user = user->next) {
        if (user->box == box) {
            rpc_call_cancel(user->call);
            has_any = true;
        }
    }
    return has_any;
}

static int withdraw(struct rpc_call *call, struct box **out, struct err *e) {
    struct boxes *boxes = call->boxes;
    struct box **link = NULL;

    pthread_mutex_lock(&boxes->lock);
    int r = find(call, &link, e);
    if (r >= 0) {
        *out = *link;
        *link = (*out)->next;
        (*out)->is_left = true;
        (*out)->listener = call;
        while (cancel_users(boxes, *out)) {
            pthread_cond_wait(&boxes->vacated, &boxes->lock);
        }
    }
    pthread_mutex_unlock(&boxes->lock);
    return r;
}

static int leave(struct rpc_call *call, bool ends_it, json_t *result, struct err *e) {
    SCOPED(box) struct box *box = NULL;

    if (withdraw(call, &box, e) < 0) {
        return e->code;
    }
    struct checkpoints *checkpoints = &box->bare.checkpoints;
    int r = checkpoints_finish(checkpoints, &call->cancel, e);
    if (checkpoints->changes.count > 0) {
        json_object_set_new(result, "session", json_string(checkpoints->id));
    }
    if (ends_it) {
        sandbox_tell_keeper(box->bare.sandbox, LEASE_END);
    }
    return r;
}

static int detach(struct rpc_call *call, json_t *result, struct err *e) {
    return leave(call, false, result, e);
}

static int destroy(struct rpc_call *call, json_t *result, struct err *e) {
    return leave(call, true, result, e);
}

const struct rpc_method rpc_detach = {"detach", detach, .needs_no_sandbox = true};
const struct rpc_method rpc_destroy = {"destroy", destroy, .needs_no_sandbox = true};

bool boxes_leave_all(struct boxes *boxes, struct err *e) {
    bool is_saved = true;

    while (boxes->first) {
        SCOPED(box) struct box *box = boxes->first;
        boxes->first = box->next;
        is_saved &= checkpoints_finish(&box->bare.checkpoints, NULL, e) == 0;
    }
    return is_saved;
}
