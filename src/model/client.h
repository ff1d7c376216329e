/*
 * client.h - a model on a server, whichever API that speaks.
 *
 * The client gives way to the server's refusals (see dialect.h), and learns the window. It asks for
 * that only once it matters, so a start never waits: before a large request, or after a reply that
 * calls a tool. By then a server that loads models on demand has loaded this one.
 */
#pragma once

#include "base/notice.h"
#include "config/option.h"
#include "model/menu.h"
#include "model/model.h"

/* Chooses the server (see server.h). The settings and the notifier must outlive the model. */
int client_open(const struct settings *settings, const struct notifier *notifier,
                const struct cancel *cancel, struct model **out, struct err *e);

/* These take a model that client_open() gave. */

const struct server *client_server(const struct model *model);

/* What its server offers. `menu` starts zeroed. */
int client_list(struct model *model, struct menu *menu, const struct cancel *cancel, struct err *e);

/* Makes it another model of the same server. One that the server does not list is taken with a
 * notice, since servers know models by more names than they list. */
int client_switch(struct model *model, const char *name, const struct cancel *cancel,
                  struct err *e);
