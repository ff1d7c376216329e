/*
 * completion.h - what the editor's menu offers: the commands, and paths from the sandbox.
 */
#pragma once

#include "front/tui/desk.h"

/* For the thread that reads the keys, seated. It gets up during a search. */
struct completer completion_at(struct desk *desk);
