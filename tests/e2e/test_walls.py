"""What the kernel refuses inside, to the user and to root alike."""

import platform
import select
import signal
import stat

import pytest

from lab.marks import as_everyone, on
from lab.replies import bash, tool
from lab.wait import eventually

# Each expression is evaluated inside, and its errno printed by name.
TRY = """
import ctypes, errno, fcntl, os, socket, stat, sys, termios
libc = ctypes.CDLL(None, use_errno=True)

def call(function, *arguments):
    if function(*arguments) < 0:
        raise OSError(ctypes.get_errno(), "")

for expression in sys.argv[1:]:
    try:
        eval(expression)
        print("done")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""

KEYCTL, CLONE, IOCTL = {"x86_64": (250, 56, 16), "aarch64": (219, 220, 29)}[platform.machine()]

# Where the kernel itself would refuse, the arguments are such that it would give another error.
REFUSED = {
    f"call(libc.syscall, {KEYCTL}, 0, -3, 0)": "ENOSYS",  # the host's key rings
    "call(libc.syscall, 425, 1, 0)": "ENOSYS",  # io_uring_setup
    "call(libc.syscall, 435, 0, 0)": "ENOSYS",  # clone3
    "call(libc.syscall, 437, -1, 0, 0, 0)": "ENOSYS",  # openat2
    "call(libc.syscall, 452, -1, 0, 0, 0)": "ENOSYS",  # fchmodat2
    "call(libc.mount, b'none', b'/tmp', b'tmpfs', 0, 0)": "ENOSYS",
    "call(libc.umount, b'/proc/sys')": "ENOSYS",
    "call(libc.setns, -1, 0)": "ENOSYS",
    "call(libc.chroot, b'/missing')": "ENOSYS",
    "socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)": "ENOSYS",
    "socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)": "ENOSYS",
    "call(libc.unshare, 0x10000000)": "EPERM",  # a user namespace
    f"call(libc.syscall, {CLONE}, 0x10000200, 0, 0, 0, 0)": "EPERM",
    "fcntl.ioctl(0, termios.TIOCSTI, b'x')": "EPERM",
    f"call(libc.syscall, {IOCTL}, 0, ctypes.c_ulong(1 << 32 | termios.TIOCSTI), b'x')": "EPERM",
    "fcntl.ioctl(0, termios.TIOCLINUX, b'x')": "EPERM",
    "os.mknod('device', stat.S_IFCHR | 0o600, 0)": "EPERM",
    "os.mknod('node', stat.S_IFREG | 0o4755)": "EPERM",
    "os.open('opened', os.O_CREAT | os.O_WRONLY, 0o2755)": "EPERM",
    "os.open('.', os.O_TMPFILE | os.O_WRONLY, 0o4755)": "EPERM",
    "call(libc.renameat2, -100, b'a', -100, b'b', 4)": "EPERM",  # leaves a device behind
}

with_and_without_sudo = pytest.mark.parametrize("prefix", [(), ("sudo",)], ids=["plain", "sudo"])


def attempt(hutch, prefix, expressions):
    outcome = hutch("exec", "--", *prefix, "python3", "-c", TRY, *expressions)
    assert outcome.code == 0, outcome
    return dict(zip(expressions, outcome.out.split(), strict=True))


def status_fields(text):
    return dict(line.split(":\t") for line in text.splitlines() if ":\t" in line)


@as_everyone
@with_and_without_sudo
def test_dangerous_system_calls_are_refused(hutch, prefix):
    assert attempt(hutch, prefix, list(REFUSED)) == REFUSED
    assert list(hutch.project.iterdir()) == []


@as_everyone
def test_commands_have_few_capabilities_and_can_gain_none(hutch):
    plain, elevated = (
        status_fields(text)
        for text in hutch.sh(
            "cat /proc/self/status; echo ==; sudo cat /proc/self/status"
        ).out.split("==\n")
    )
    of_root = 0x4EB  # CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID, NET_BIND_SERVICE
    of_sudo = 0x40A  # DAC_OVERRIDE, FOWNER, NET_BIND_SERVICE
    wanted = (of_root, of_root) if hutch.place.user.uid == 0 else (0, of_sudo)
    for fields, capabilities in zip((plain, elevated), wanted, strict=True):
        assert (fields["NoNewPrivs"], fields["Seccomp"]) == ("1", "2")
        assert int(fields["CapPrm"], 16) == int(fields["CapBnd"], 16) == capabilities


@as_everyone
@with_and_without_sudo
def test_the_guest_cannot_be_looked_into(hutch, prefix):
    tried = attempt(
        hutch,
        prefix,
        [
            "open('/proc/1/mem', 'rb')",
            "open('/proc/1/environ', 'rb')",
            "os.readlink('/proc/1/fd/0')",
            "call(libc.ptrace, 0x4206, 1, 0, 0)",  # PTRACE_SEIZE
            "open(f'/proc/{os.getppid()}/mem', 'rb')",
        ],
    )
    assert set(tried.values()) <= {"EACCES", "EPERM"}, tried


@on("docker-root", "native-root")
def test_the_kernels_knobs_are_read_only_and_its_secrets_masked(hutch):
    knobs = ["/proc/sys/kernel/core_pattern", "/proc/sys/vm/swappiness", "/sys/kernel", "/dev/null"]
    read_only = "print(*(bool(os.statvfs(p).f_flag & os.ST_RDONLY) for p in sys.argv[1:]))"
    outcome = hutch.sh(
        f"python3 -c 'import os, sys; {read_only}' {' '.join(knobs)};"
        "cat /proc/keys /proc/timer_list 2>/dev/null | wc -c; ls -A /sys/firmware | wc -l"
    )
    *settings, null, secrets, firmware = outcome.out.split()
    assert (settings, secrets, firmware) == (["True"] * 3, "0", "0")
    # An engine makes its own device nodes; the native runtime shows the host's.
    assert null == str(hutch.place.runtime == "native")


@on("native-root")
def test_only_the_harmless_part_of_etc_shows(hutch):
    outcome = hutch.sh("ls -d /etc/shadow /etc/ssh /etc/ssl/private /etc/apt /etc/ssl/certs")
    assert outcome.out == "/etc/ssl/certs\n"


@as_everyone
def test_set_id_bits_never_reach_the_project(hutch):
    by_descriptor = "import os; os.fchmod(os.open('c', os.O_RDONLY), 0o6750)"
    outcome = hutch.sh(
        f'set -e; touch a b c; chmod 4755 a; sudo chmod 2711 $PWD/b; python3 -c "{by_descriptor}";'
        "mkdir shared; chmod 2775 shared; tar cf /tmp/t.tar --mode 4700 --transform s/a/d/ a;"
        "sudo tar xpf /tmp/t.tar; ! chmod 4755 missing"
    )
    assert outcome.code == 0, outcome
    assert "No such file" in outcome.err
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in hutch.project.iterdir()}
    assert modes == {"a": 0o755, "b": 0o711, "c": 0o750, "d": 0o700, "shared": 0o2775}


@on("docker-user", "native-user")
def test_the_file_tools_have_no_more_rights_than_the_shell(hutch):
    _, read, written = hutch.use(
        bash("echo secret >locked; chmod 0 locked"),
        tool("read_file", path="locked"),
        tool("write_file", path="locked", content="x"),
    )
    assert "Permission denied" in read
    assert "Permission denied" in written


@on("docker", "native")
def test_what_a_terminal_answers_to_a_program_is_not_left_for_the_users_shell(hutch):
    script = "echo asking; until [ -e go ]; do sleep 0.01; done"
    running, terminal = hutch.on_terminal("exec", "--", "sh", "-c", script)
    terminal.expect("asking")
    running.process.send_signal(signal.SIGSTOP)  # so that the answer comes after the program's end
    hutch.write("go", "")
    assert eventually(lambda: all(each.argv[:1] != ["sh"] for each in hutch.processes()))
    terminal.type("injected\n")
    running.process.send_signal(signal.SIGCONT)
    assert running.wait() == 0
    assert select.select([terminal.device], [], [], 0)[0] == []
