"""Which tests a run holds. HUTCH_TEST_SHARE names one of SHARES.

CI runs `sanitized`, `optimised` and `cluster`, which together hold every test in all its places.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pytest import Function

# These test our scripts and our harness, which no sanitizer sees.
UNSANITIZED = (
    "tests/scripts/",
    "tests/lab/",
    "tests/e2e/test_bench_tasks.py",
    "tests/python/test_packaging.py",
)

# Of the tests that would never meet the optimised build, one in so many does.
SAMPLE_STRIDE = 5


def _place(item: Function) -> str:
    """Empty for a test that names none."""
    return str(item.callspec.params.get("place", "")) if hasattr(item, "callspec") else ""


def _places_by_test(items: list[Function]) -> dict[object, list[str]]:
    places: dict[object, list[str]] = defaultdict(list)
    for item in items:
        if _place(item) not in places[item.function]:
            places[item.function].append(_place(item))
    return places


def _in_one_place(items: list[Function]) -> set[Function]:
    """The tests that have several places take turns at them."""
    placed = _places_by_test([item for item in items if _place(item)])
    chosen = {test: own[n % len(own)] for n, (test, own) in enumerate(placed.items())}
    return {item for item in items if _place(item) in ("", chosen.get(item.function))}


def _sample(items: Iterable[Function]) -> set[Function]:
    """Some from every file."""
    files = defaultdict(list)
    for item in items:
        files[item.path].append(item)
    return {item for own in files.values() for item in own[::SAMPLE_STRIDE]}


def cluster(items: list[Function]) -> set[Function]:
    """CI looks for these in one folder. Any elsewhere stays in the other shares, and fails."""
    items = [item for item in items if item.nodeid.startswith("tests/e2e/")]
    return {item for item in items if _place(item) == "kubernetes"}


def _off_cluster(items: list[Function]) -> list[Function]:
    there = cluster(items)
    return [item for item in items if item not in there]


def sanitized(items: list[Function]) -> set[Function]:
    items = _off_cluster(items)
    return _in_one_place([item for item in items if not item.nodeid.startswith(UNSANITIZED)])


def optimised(items: list[Function]) -> set[Function]:
    items = _off_cluster(items)
    chosen = set(items) - sanitized(items)
    chosen |= {item for item in items if item.get_closest_marker("in_both_builds")}
    met = {item.function for item in chosen}
    return chosen | _sample(item for item in items if item.function not in met)


def quick(items: list[Function]) -> set[Function]:
    """A container costs as much as twenty native sandboxes, so Docker gets only its turns."""
    items = [item for item in items if not item.get_closest_marker("slow")]
    native = {item for item in items if _place(item).startswith("native")}
    return _in_one_place(_off_cluster(items)) | native | cluster(items)


SHARES: dict[str, Callable[[list[Function]], set[Function]]] = {
    "all": set,
    "quick": quick,
    "sanitized": sanitized,
    "optimised": optimised,
    "cluster": cluster,
}
