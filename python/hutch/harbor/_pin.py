"""Holds a benchmark to one version of hutch."""

from hutch._program import version


def pinned_version(wanted: str | None) -> str:
    """The program's version, which must be the one that is wanted, if any is."""
    found = version()
    if wanted not in (None, found):
        raise ValueError(
            f"hutch {wanted} is asked for, and this is {found}. Install "
            f"hutch-sandbox=={wanted}, or point HUTCH_PROGRAM at that version"
        )
    return found
