# shellcheck shell=bash
# What the scripts share. Everything they say goes to stderr: stdout belongs to what they run.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${HUTCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hutch}
export ROOT CACHE

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

is_running() {
    local state
    state=$(cut -d' ' -f3 "/proc/$1/stat" 2>/dev/null) && [ "$state" != Z ]
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo. As root, run: $*"
    fi
}

# need PACKAGE=TEST...
# Installs each Debian package whose test fails. A test is a command's name, pkg:MODULE for a
# pkg-config module, py:MODULE for a Python module, or an absolute path.
need() {
    local pair missing=()
    for pair in "$@"; do
        is_present "${pair#*=}" || missing+=("${pair%%=*}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    have apt-get ||
        die "install what Debian calls these packages, then run this again: ${missing[*]}"
    say "Installing ${missing[*]}"
    as_root apt-get update -qq </dev/null >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

is_present() {
    case $1 in
    pkg:*) pkg-config --exists "${1#pkg:}" 2>/dev/null ;;
    py:*) python3 -c "import ${1#py:}" 2>/dev/null ;;
    /*) [ -e "$1" ] ;;
    *) PATH=$PATH:/usr/sbin:/sbin have "$1" ;;
    esac
}

# from_conda_forge NAME PACKAGE...
# For what Debian 12 lacks. Sets FORGED to the folder, and installs only once.
from_conda_forge() {
    FORGED=$CACHE/conda/$1
    [ ! -e "$FORGED/complete" ] || return 0
    have micromamba || die "this needs ${*:2}; install that, or micromamba to fetch it"
    say "Installing ${*:2} in $FORGED"
    rm -rf "$FORGED"
    mkdir -p "$CACHE/conda"
    flock "$CACHE/conda" micromamba create --quiet --yes --root-prefix "$CACHE/conda/root" \
        --prefix "$FORGED" --channel conda-forge "${@:2}" >&2
    touch "$FORGED/complete"
}

need_build_tools() {
    need gcc=cc libc6-dev=/usr/include/stdio.h meson=meson ninja-build=ninja pkg-config=pkg-config \
        musl-tools=musl-gcc libcurl4-openssl-dev=pkg:libcurl libjansson-dev=pkg:jansson \
        libuv1-dev=pkg:libuv libssl-dev=pkg:libssl libseccomp-dev=pkg:libseccomp \
        libsqlite3-dev=pkg:sqlite3 libyaml-dev=pkg:yaml-0.1 libgit2-dev=pkg:libgit2 \
        libarchive-dev=pkg:libarchive zlib1g-dev=pkg:zlib libutf8proc-dev=pkg:libutf8proc
}

need_test_tools() {
    need pkg-config=pkg-config libcmocka-dev=pkg:cmocka git=git tmux=tmux iproute2=ip \
        python3=python3 python3-venv=py:ensurepip
}

# Sets FORGED to the folder that holds Kubernetes.
need_cluster_tools() {
    need containerd=containerd runc=runc containernetworking-plugins=/usr/lib/cni/ptp \
        nftables=nft iproute2=ip openssl=openssl curl=/usr/bin/curl python3=python3
    from_conda_forge kubernetes etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3
}

need_linters() {
    need clang-format=clang-format clang-tidy=clang-tidy shellcheck=shellcheck
}
