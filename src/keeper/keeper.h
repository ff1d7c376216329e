/*
 * keeper.h - the host process that owns one sandbox.
 *
 * It is hutch again, in a session of its own and without the model's keys. Each client holds a
 * lease (runtime/lease.h). When the last lease closes, for whatever reason, the keeper destroys the
 * sandbox and exits. If the sandbox goes first, the keeper says why on each lease. Its last words
 * there are notices of what it has set aside.
 */
#pragma once

/* Returns the process's exit status. */
int keeper_main(int lease_fd);
