"""Certificate authorities that last two days, made with the openssl program."""

import ssl
import subprocess
from pathlib import Path

NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder, self.certificate = folder, folder / "ca.pem"
        usage = "-addext keyUsage=critical,keyCertSign"
        self._make(f"-subj /CN={folder.name} {usage} -keyout ca-key.pem -out ca.pem")

    def _make(self, options: str) -> None:
        subprocess.run(f"{NEW} {options}".split(), cwd=self.folder, check=True, capture_output=True)

    def issue(self, certificate: str, key: str, *names: str) -> None:
        """Writes these two files of its folder. Names are as in DNS:example.com or IP:192.0.2.1."""
        leaf = "-CA ca.pem -CAkey ca-key.pem -addext basicConstraints=CA:FALSE"
        if names:
            leaf += f" -addext subjectAltName={','.join(names)}"
        self._make(f"{leaf} -subj /CN={Path(certificate).stem} -keyout {key} -out {certificate}")

    def server(self, *names: str) -> ssl.SSLContext:
        self.issue("server.pem", "server-key.pem", *names)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "server.pem", self.folder / "server-key.pem")
        return context
