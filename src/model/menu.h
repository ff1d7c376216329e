/*
 * menu.h - the models that a server offers, and how large a window each has been loaded with.
 *
 * Apart from menu_load(), asking changes nothing there, and only a server that is known to be
 * Ollama is sent anything but GET.
 */
#pragma once

#include "model/server.h"

struct offer {
    char *name;
    uint64_t window_tokens; /* 0 if the server does not say, or has not loaded it */
};

struct menu {
    struct offer *offers;
    size_t count;
    char *owner; /* of its first model, which hints at the kind of server */
};

void menu_drop(struct menu *menu);

/* Asks for the list that every server has. `menu` starts zeroed. */
int menu_fetch(struct menu *menu, const struct server *server, struct http *http,
               int64_t patience_ms, const struct cancel *cancel, struct err *e);

/* Where the list gives no window, asks in the ways of llama.cpp, LM Studio and Ollama. Says
 * whether the server answered as one of those. */
bool menu_add_windows(struct menu *menu, const struct server *server, struct http *http,
                      const struct cancel *cancel);

/* The model of that name or, for NULL, the first that can chat. NULL if there is none. */
const struct offer *menu_find(const struct menu *menu, const char *name);

/* The window of the server's chosen model, or 0. Gives up soon, and silently. `is_unloaded` is
 * whether the server would tell it once the model is loaded. */
uint64_t menu_window(const struct server *server, struct http *http, const struct cancel *cancel,
                     bool *is_unloaded);

/* Asks the chosen model for one token, which makes such a server load it. A failure is left for
 * the first real request to meet. */
void menu_load(const struct server *server, struct http *http, int64_t patience_ms,
               const struct cancel *cancel);

/* Whether the server would drop an image for its chosen model without a word, as Ollama does. */
bool menu_is_blind(const struct server *server, struct http *http, const struct cancel *cancel);
