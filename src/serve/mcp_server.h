/*
 * mcp_server.h - the sandbox's tools for an MCP host on stdin and stdout, in both protocol eras.
 *
 * The host is not trusted to speak sense, but it speaks for the user.
 */
#pragma once

#include "agent/status.h"
#include "base/cancel.h"
#include "base/notice.h"
#include "config/option.h"

/* Serves until the input ends or the token fires, and returns once the sandbox is gone. That is
 * STATUS_DONE either way. The log hears from any thread, but never from two at once. */
enum status mcp_serve(const struct settings *settings, struct notifier log,
                      const struct cancel *cancel, struct err *e);
