# shellcheck shell=bash
# A cgroup in every hierarchy for one test cluster, which sees them as the roots. FILE lists them.

is_cgroup_v2() {
    [ -e /sys/fs/cgroup/cgroup.controllers ]
}

# Prints each hierarchy's controllers, a colon, and this process's cgroup there.
own_cgroups() {
    cut -d: -f2- /proc/self/cgroup
}

# Prints where the hierarchy with these controllers is mounted.
hierarchy() {
    if [ -n "$1" ]; then
        echo "/sys/fs/cgroup/${1#name=}"
    elif is_cgroup_v2; then
        echo /sys/fs/cgroup
    else
        echo /sys/fs/cgroup/unified
    fi
}

# make_cgroups FILE
# Under the caller's own, whose limits so hold. On v2 only an empty cgroup hands controllers down,
# so there it is beside the caller's.
make_cgroups() {
    local controllers own parent made
    while IFS=: read -r controllers own; do
        ! is_cgroup_v2 || own=$(dirname "$own")
        parent=$(hierarchy "$controllers")${own%/}
        [ -d "$parent" ] || continue
        made=$parent/test-cluster-$$
        mkdir "$made"
        echo "$made" >>"$1"
        # On a busy machine, it would otherwise get the time of a single process.
        [ ! -e "$made/cpu.shares" ] || echo 10240 >"$made/cpu.shares"
        [ ! -e "$made/cpu.weight" ] || echo 1000 >"$made/cpu.weight"
        if [ "$controllers" = cpuset ]; then
            cat "$parent/cpuset.cpus" >"$made/cpuset.cpus"
            cat "$parent/cpuset.mems" >"$made/cpuset.mems"
        fi
    done < <(own_cgroups)
}

# enter_cgroups FILE
enter_cgroups() {
    local made
    while read -r made; do
        echo "$BASHPID" >"$made/cgroup.procs"
    done <"$1"
}

# remove_cgroups FILE
# Fails while a process is left in one.
remove_cgroups() {
    local made
    while read -r made; do
        [ ! -d "$made" ] || find "$made" -depth -type d -delete || return
    done <"$1"
}

# In new cgroup and mount namespaces: makes /sys/fs/cgroup show nothing above them.
mount_own_cgroups() {
    local mounts target type options
    mounts=$(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)
    while read -r target type options; do
        umount "$target"
        mount -t "$type" -o "$options" "$type" "$target"
    done <<<"$mounts"
    if is_cgroup_v2; then
        mkdir /sys/fs/cgroup/node
        echo 1 >/sys/fs/cgroup/node/cgroup.procs
        sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    fi
}
