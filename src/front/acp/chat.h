/*
 * chat.h - one ACP session: a thread, which runs the editor's requests for it in their order.
 *
 * The thread that reads from the editor makes chats, posts to them and frees them. A chat's thread
 * ends by itself once it has no session and nothing to do.
 */
#pragma once

#include "config/flags.h"
#include "front/acp/bell.h"
#include "front/acp/herald.h"
#include "front/acp/params.h"
#include "front/acp/picker.h"
#include "front/acp/wishes.h"

#define CHAT_ID_SIZE sizeof((struct session *)NULL)->id

/* What all chats share. It does not change while there is one. */
struct service {
    struct endpoint *endpoint;
    const struct flags *flags;
    bool has_banners; /* as in struct herald */
};

struct chat;

/* A request, as the function that answers it sees it. */
struct errand {
    struct chat *chat;
    const json_t *params;
    struct cancel cancel;
    json_t *result; /* left NULL for an empty one */
};

/* How a method bears on the other requests of its session. */
enum bearing {
    BEARING_NONE,
    BEARING_TURN,   /* one at a time; session/cancel stops it, and it is then answered as usual */
    BEARING_ENDING, /* cancels all before it, and cannot itself be cancelled */
};

struct duty {
    int (*run)(struct errand *errand, struct err *e);
    enum bearing bearing;
};

struct chat {
    const struct service *service;
    char id[CHAT_ID_SIZE];
    struct link link;
    struct picker picker;
    _Atomic bool is_known; /* the editor has been given this session, and has not closed it */

    /* For its thread alone. */
    struct wishes wishes;
    struct settings settings;
    struct session session;
    bool is_open;         /* one that is known may still be waiting for trust */
    bool has_past;        /* to be resumed when it opens */
    unsigned hellos_owed; /* how often its commands are still to be announced */
    bool has_sought_window;
    struct herald herald;

    /* For chat.c alone. */
    pthread_t thread;
    int cancel_fd;
    struct bell bell;       /* guards the rest */
    struct letter *letters; /* the first is being answered, or is about to be */
    bool is_dismissed, is_over;
};

/* Starts a chat with its first request, which it takes. */
int chat_start(const struct service *service, const char *id, struct jsonrpc_message *request,
               struct duty duty, struct chat **out, struct err *e);

#define CHAT_OVER (-ESRCH)

/* Takes the request, unless it fails. After CHAT_OVER, the chat is only to be freed. */
int chat_post(struct chat *chat, struct jsonrpc_message *request, struct duty duty, struct err *e);

/* Cancels the request with that id or, for NULL, the turn. */
void chat_cancel(struct chat *chat, const json_t *request_id);

bool chat_is_over(struct chat *chat);

/* Cancels all, and has it close. */
void chat_dismiss(struct chat *chat);

/* Waits for one that is over or dismissed. Its sandbox is then gone. */
void chat_free(struct chat *chat);
