# shellcheck shell=bash
# A container with the least of this machine's Debian, an ordinary user who has sudo, and a copy of
# the checkout. Source scripts/lib.sh first.

# Sets BARE to the container, which is removed when the shell that called this ends.
start_bare() {
    local authorities=/etc/ssl/certs/ca-certificates.crt

    docker version >/dev/null 2>&1 ||
        die "no Docker engine answers; ./scripts/test-engine starts one"
    "$ROOT/scripts/test-images" --bare
    # Docker's defaults would keep the user from making namespaces. Behind a proxy that opens TLS,
    # pip must believe the authorities that this machine does.
    BARE=$(docker run --detach --rm --init --security-opt seccomp=unconfined \
        --security-opt apparmor=unconfined --security-opt systempaths=unconfined \
        --volume "$authorities:/etc/host-authorities.crt:ro" \
        --env PIP_CERT=/etc/host-authorities.crt hutch-test/bare:1 sleep 7200)
    trap 'docker rm --force "$BARE" >/dev/null' EXIT

    docker exec "$BARE" sh -ec '
        useradd --create-home user
        echo "user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/user
        install -d -o user -g user /home/user/hutch'
    git -C "$ROOT" ls-files -z --cached --others --exclude-standard |
        tar -C "$ROOT" --null --ignore-failed-read -T - -c | in_bare tar -x
}

# in_bare COMMAND...
# Runs it as the user, in the copy.
in_bare() {
    docker exec --interactive --user user --workdir /home/user/hutch "$BARE" "$@"
}
