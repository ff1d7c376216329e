/*
 * endpoint.h - where the Docker engine is, decided as the docker command decides it.
 */
#pragma once

#include "base/json.h"

/* All that it takes to reach one engine, so that no other's settings ever come into it. */
struct docker_endpoint {
    char *address;      /* such as unix:///var/run/docker.sock; never holds a password */
    char *certificates; /* the absolute folder of ca.pem, cert.pem and key.pem; NULL for no TLS */
    bool unverified;    /* TLS that believes any server */
};

void docker_endpoint_drop(struct docker_endpoint *endpoint);
struct docker_endpoint docker_endpoint_copy(const struct docker_endpoint *endpoint);

/* As notes store it. What is read borrows the object's texts, and is not to be dropped. */
json_t *docker_endpoint_to_json(const struct docker_endpoint *endpoint);
struct docker_endpoint docker_endpoint_from_json(const json_t *object);

/* DOCKER_HOST, else the context that DOCKER_CONTEXT or the Docker config names, else the first of
 * Docker's and Podman's usual sockets that exists. */
int docker_endpoint_find(struct docker_endpoint *out, struct err *e);
