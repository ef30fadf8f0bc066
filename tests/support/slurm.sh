# Runs the cluster of slurm.py, in its folder and in a new network namespace. It calls itself as
# PID 1 of the login host, which calls it as PID 1 of each node.
set -eu

cluster() {
    unshare --pid --kill-child --mount-proc --uts sh "$0" login || true
    # The clients are outside that PID namespace, and srun would linger. It has one child.
    while read -r pid; do
        if [ "/proc/$pid/ns/net" -ef /proc/$$/ns/net ]; then
            kill -KILL $(ps -o pid= --ppid "$pid") "$pid" || true
        fi
    done <clients
}

login() {
    hostname login
    mount -t tmpfs run /run
    mount --bind hosts /etc/hosts
    # Jobs inherit the wrappers' PATH, but need the real srun.
    mount -t tmpfs empty bin

    ip link set lo up
    ip link add name switch up type bridge
    ip address add 198.51.100.254/24 dev switch
    for number in 1 2; do
        ip netns add n$number
        ip link add name n$number up master switch type veth peer name eth0 netns n$number
        ip -n n$number address add 198.51.100.$number/24 dev eth0
        ip -n n$number link set eth0 up
        ip -n n$number link set lo up
    done

    # This returns once it listens. Without --force, it rejects a folder that others cannot enter.
    munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
        --pid-file="$PWD/munged.pid" --seed-file="$PWD/munged.seed" --log-file="$PWD/munged.log"
    slurmctld -D &
    # A node that finds no controller would wait before it tried again.
    until ss -Hltn | grep -q :6817; do kill -0 $!; sleep 0.03; done

    boot n1
    if [ -e /proc/self/ns/time ]; then
        boot n2 --time --boottime 100000 --monotonic 100000
    else
        boot n2
    fi
    # Standard input closes when the test ends, however it ends. The kernel then kills the rest.
    cat
}

boot() {
    name=$1
    shift
    nsenter --net="/run/netns/$name" unshare --pid --fork --mount-proc --uts "$@" \
        sh "$0" node "$name" &
}

node() {
    hostname "$1"
    cat /proc/sys/kernel/random/uuid >"$1.boot_id"
    mount --bind "$1.boot_id" /proc/sys/kernel/random/boot_id
    # The shell stays, to reap orphans.
    slurmd -D &
    wait
}

# The hosts' parts need PID 1, so that they cannot reconfigure the real host by mistake.
if [ $$ = 1 ]; then "$@"; else cluster; fi
