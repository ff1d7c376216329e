"""Marks that choose where a test runs. Without one, it runs once, in the quickest place."""

import pytest


def on(*places: str) -> pytest.MarkDecorator:
    """Takes the names that `places.find_place` knows."""
    return pytest.mark.parametrize("place", places, indirect=True)


def class_on(*places: str) -> pytest.MarkDecorator:
    """For a class whose tests share one `class_world`."""
    return pytest.mark.parametrize("class_world", places, indirect=True, scope="class")


everywhere = on("docker", "native-root", "native-user")
conformance = on("docker", "native-root", "native-user", "external-user", "kubernetes")
as_everyone = on("docker-root", "docker-user", "native-root", "native-user")
on_both = on("docker", "native-user")
on_both_and_cluster = on("docker", "native-user", "kubernetes")
everywhere_and_cluster = on("docker", "native-root", "native-user", "kubernetes")
in_process = on("docker", "native")  # for `world`, which cannot be another user

# These choose which runs of the suite hold a test: see shares.py.
slow = pytest.mark.slow
in_both_builds = pytest.mark.in_both_builds
