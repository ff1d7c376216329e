"""The reference that the deepagents backend is compared with."""

from typing import Any

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from hutch.deepagents import HutchSandbox


class ThroughShell(BaseSandbox):
    """deepagents' own file operations, which run Python in the sandbox."""

    def __init__(self, backend: HutchSandbox) -> None:
        self._backend = backend

    @property
    def id(self) -> str:
        return self._backend.id

    def execute(self, command: str, **options: Any) -> ExecuteResponse:
        return self._backend.execute(command, **options)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return self._backend.upload_files(files)

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return self._backend.download_files(paths)
