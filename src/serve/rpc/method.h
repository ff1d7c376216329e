/*
 * method.h - what a client of `hutch rpc` can call. Each is one row of the table in method.c.
 */
#pragma once

#include "serve/rpc/call.h"

enum rpc_type {
    RPC_TEXT, /* holds no NUL */
    RPC_PATH, /* nor is it empty */
    RPC_BOOLEAN,
    RPC_COUNT,
    RPC_SECONDS,
    RPC_TEXTS,
    RPC_OBJECT,
};

struct rpc_parameter {
    const char *name;
    enum rpc_type type;
    bool required;
};

struct rpc_method {
    const char *name;

    /* `result` is an empty object. */
    int (*run)(struct rpc_call *call, json_t *result, struct err *e);
    struct rpc_parameter parameters[10]; /* besides "sandbox", which any may have */
    bool needs_no_sandbox;               /* so that the call has no view of one */
};

extern const struct rpc_method rpc_create, rpc_attach, rpc_detach, rpc_destroy, rpc_exec, rpc_read,
    rpc_write, rpc_edit, rpc_stat, rpc_realpath, rpc_list, rpc_glob, rpc_grep, rpc_mkdir,
    rpc_remove, rpc_upload, rpc_download, rpc_publish, rpc_allow, rpc_allow_only, rpc_image_config,
    rpc_network_log;

/* Finds the method and checks the parameters, from which it removes those that are null. */
int rpc_method_find(const char *name, json_t *params, const struct rpc_method **out, struct err *e);

/* Adds to `object` all of an entry but its name or path, and returns it. */
json_t *rpc_describe_entry(json_t *object, const struct entry *entry);

/* A target that the gate has seen, in the protocol's words. */
json_t *rpc_describe_record(const struct gate_record *record);

/* Adds "ports" to the result. */
int rpc_describe_ports(const struct sandbox *sandbox, const struct cancel *cancel, json_t *result,
                       struct err *e);
