"""What makes an engine a remote one: certificates for TLS, and an ssh server. Needs root."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lab.certificates import Authority
from lab.network import is_listening
from lab.wait import eventually

TLS_PORT, SSH_PORT = 2376, 2222
SSH_USER = "visitor"


def make_certificates(folder: Path) -> Path:
    """An authority, and from it a client's files as docker names them, and a server's."""
    authority = Authority(folder)
    authority.issue("cert.pem", "key.pem")
    authority.issue("server.pem", "server-key.pem", "IP:127.0.0.1", "DNS:localhost")
    return folder


def tls_options(certificates: Path) -> list[str]:
    """For a private engine, whose network holds nothing but loopback."""
    return [
        f"--host=tcp://0.0.0.0:{TLS_PORT}",
        "--tlsverify",
        f"--tlscacert={certificates}/ca.pem",
        f"--tlscert={certificates}/server.pem",
        f"--tlskey={certificates}/server-key.pem",
    ]


@contextlib.contextmanager
def ssh_server(folder: Path, engine_host: str) -> Iterator[Path]:
    """Yields a client's configuration. The accounts exist only in the server's mount namespace."""
    for name in ("host", "client"):
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(folder / name)]
        subprocess.run(keygen, check=True)
    files = {
        "passwd": f"{SSH_USER}:*:0:0::{folder}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n",
        "known_hosts": f"[127.0.0.1]:{SSH_PORT} {(folder / 'host.pub').read_text()}",
        "sshd_config": f"ListenAddress 127.0.0.1:{SSH_PORT}\nHostKey {folder}/host\nPidFile none\n"
        f"AuthorizedKeysFile {folder}/client.pub\nStrictModes no\nPermitRootLogin yes\n"
        f"KexAlgorithms curve25519-sha256\nSetEnv DOCKER_HOST={engine_host}\n",
        "ssh_config": f"IdentityFile {folder}/client\nIdentitiesOnly yes\n"
        f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile /dev/null\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    script = """
        mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd
        mount --bind passwd /etc/passwd
        exec /usr/sbin/sshd -D -f "$PWD/sshd_config" -E "$PWD/log"
    """
    with subprocess.Popen(["unshare", "--mount", "sh", "-ec", script], cwd=folder) as server:
        try:
            assert eventually(lambda: server.poll() is not None or is_listening(SSH_PORT))
            assert server.poll() is None, (folder / "log").read_text()
            yield folder / "ssh_config"
        finally:
            server.kill()
