"""Layers and images made entry by entry, and hutch's store of them as the tests look at it."""

import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lab.hutch import Hutch

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MTIME = 1_234_567_890

OCI_INDEX = "application/vnd.oci.image.index.v1+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_TYPES = (
    OCI_MANIFEST,
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar+gzip",
)
DOCKER_TYPES = (
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
)

Entry = tuple[tarfile.TarInfo, bytes]
Descriptor = dict[str, Any]


def entry(name: str, kind: bytes, content: bytes = b"", **fields: Any) -> Entry:
    info = tarfile.TarInfo(name)
    for key, value in ({"type": kind, "size": len(content), "mtime": MTIME} | fields).items():
        setattr(info, key, value)
    return info, content


def file(name: str, content: bytes = b"", mode: int = 0o644, **fields: Any) -> Entry:
    return entry(name, tarfile.REGTYPE, content, mode=mode, **fields)


def folder(name: str, mode: int = 0o755, **fields: Any) -> Entry:
    return entry(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name: str, target: str | Path) -> Entry:
    return entry(name, tarfile.SYMTYPE, linkname=str(target), mode=0o777)


def hard_link(name: str, target: str | Path) -> Entry:
    return entry(name, tarfile.LNKTYPE, linkname=str(target))


def tar(*entries: Entry) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def gzipped(data: bytes) -> bytes:
    return gzip.compress(data, 1, mtime=0)


def zstd(data: bytes) -> bytes:
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def config_of(layers: Sequence[bytes], **fields: Any) -> bytes:
    rootfs = {"type": "layers", "diff_ids": [digest(each) for each in layers]}
    usual = {"os": "linux", "architecture": ARCHITECTURE, "config": {}, "rootfs": rootfs}
    return json.dumps(usual | fields).encode()


def saved(name: str, *layers: bytes, **config: Any) -> bytes:
    """As `docker save` writes it."""
    text = config_of(layers, **config)
    paths = [f"{number}/layer.tar" for number in range(len(layers))]
    image = {"Config": f"{digest(text)[7:]}.json", "RepoTags": [name], "Layers": paths}
    index = file("manifest.json", json.dumps([image]).encode())
    return tar(*map(file, paths, layers), file(str(image["Config"]), text), index)


class Blobs(dict[str, bytes]):
    """By their digests."""

    def add(self, media_type: str, data: bytes) -> Descriptor:
        self[digest(data)] = data
        return {"mediaType": media_type, "digest": digest(data), "size": len(data)}

    def document(self, media_type: str, **fields: Any) -> Descriptor:
        whole = {"schemaVersion": 2, "mediaType": media_type, **fields}
        return self.add(media_type, json.dumps(whole).encode())

    def image(
        self,
        *layers: bytes,
        pack: Callable[[bytes], bytes] = gzipped,
        types: tuple[str, str, str] = OCI_TYPES,
        **config: Any,
    ) -> Descriptor:
        return self.document(
            types[0],
            config=self.add(types[1], config_of(layers, **config)),
            layers=[self.add(types[2], pack(each)) for each in layers],
        )

    def index(self, **images: Descriptor) -> Descriptor:
        """By architecture."""
        entries = [
            image | {"platform": {"os": key if key == "unknown" else "linux", "architecture": key}}
            for key, image in images.items()
        ]
        return self.document(OCI_INDEX, manifests=entries)

    def layout(self, **images: Descriptor) -> dict[str, bytes]:
        """The files of an OCI layout, with the images by their tags."""
        entries = [
            image | {"annotations": {"org.opencontainers.image.ref.name": tag}}
            for tag, image in images.items()
        ]
        return {
            "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
            "index.json": json.dumps({"schemaVersion": 2, "manifests": entries}).encode(),
            **{f"blobs/sha256/{name[7:]}": data for name, data in self.items()},
        }


def listed(hutch: Hutch) -> dict[str | None, Any]:
    return {each["name"]: each for each in json.loads(hutch("image", "list", "--json").out)}


def layer_folder(hutch: Hutch, layer: bytes) -> Path:
    return hutch.home / "images/layers" / digest(layer)[7:23] / "fs"


def stored(hutch: Hutch) -> list[str]:
    """Every name, record, layer and piece of litter."""
    top = hutch.home / "images"
    return sorted(str(path.relative_to(top)) for path in top.glob("*/*"))
