"""Certificates for tests, from the openssl program."""

import subprocess
from pathlib import Path


class Authority:
    """A new certificate authority, whose files go into `folder`."""

    def __init__(
        self, folder: Path, name: str = "authority", parent: "Authority | None" = None
    ) -> None:
        self._folder = folder
        signer = ["-CA", parent.certificate, "-CAkey", parent._key] if parent else []
        self.certificate, self._key = self._create(name, *signer)

    def issue(self, name: str) -> tuple[Path, Path]:
        """The certificate and key of a server or client called `name`."""
        return self._create(
            name,
            *["-CA", self.certificate, "-CAkey", self._key],
            *["-addext", "basicConstraints=CA:FALSE"],
            *["-addext", f"subjectAltName=DNS:{name}"],
        )

    def _create(self, name: str, *flags: str | Path) -> tuple[Path, Path]:
        certificate, key = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        command = "openssl req -x509 -noenc -days 1 -newkey ec -pkeyopt group:P-256"
        files = ["-out", certificate, "-keyout", key]
        subprocess.run(
            [*command.split(), "-subj", f"/CN={name}", *files, *flags],
            check=True,
            capture_output=True,
        )
        return certificate, key
