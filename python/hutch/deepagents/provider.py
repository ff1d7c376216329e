"""`dcode --sandbox hutch`: the provider that the deepagents CLI finds by its entry point."""

from typing import TYPE_CHECKING, Any

from deepagents_code.integrations.sandbox_provider import (
    SandboxError,
    SandboxInstallHint,
    SandboxNotFoundError,
    SandboxProvider,
    SandboxProviderMetadata,
)

from hutch import HutchError, StartError

if TYPE_CHECKING:
    from hutch.deepagents.backend import HutchSandbox


class HutchProvider(SandboxProvider):
    def __init__(self) -> None:
        self._held: dict[str, HutchSandbox] = {}

    @property
    def metadata(self) -> SandboxProviderMetadata:
        return SandboxProviderMetadata(
            name="hutch",
            working_dir="/workspace",
            install=SandboxInstallHint(kind="package", name="hutch-sandbox"),
            supports_snapshot_name=True,
        )

    def get_or_create(self, *, sandbox_id: str | None = None, **options: Any) -> "HutchSandbox":
        """`options` are HutchSandbox's. The CLI's snapshot is an image."""
        from hutch.deepagents.backend import HutchSandbox

        if "snapshot" in options:
            options["image"] = options.pop("snapshot")
        try:
            if sandbox_id is None:
                backend = HutchSandbox(**options)
            else:
                # The config's params come with an id too, though its sandbox is made already.
                ours = options.keys() & {"timeout", "max_output_bytes", "working_dir"}
                backend = HutchSandbox.attach(sandbox_id, **{key: options[key] for key in ours})
        except HutchError as error:
            is_missing = sandbox_id is not None and isinstance(error, StartError)
            raise (SandboxNotFoundError if is_missing else SandboxError)(str(error)) from error
        self._held[backend.id] = backend
        return backend

    def delete(self, *, sandbox_id: str, **options: Any) -> None:
        if sandbox_id not in self._held:
            self.get_or_create(sandbox_id=sandbox_id)
        self._held.pop(sandbox_id).sandbox.destroy()
