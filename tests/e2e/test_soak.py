"""A short run of what scripts/soak does a thousand times."""

import random

import pytest

from lab.hutch import Hutch
from lab.leftover_cgroups import cgroups_of
from lab.marks import everywhere, on, slow
from lab.soak import Soak

KILLS = {"native": 36, "docker": 9}


@everywhere
@slow
def test_kills_at_random_moments_leave_nothing_and_spare_the_living(hutch):
    with Soak(hutch, [hutch.place]) as soak:
        soak.run(hutch.place, KILLS[hutch.place.runtime], random.Random(1), lambda _: None)


@on("native-root")
def test_the_cgroups_of_a_killed_keeper_go_with_its_test(program, place, model):
    with Hutch(program, place, model) as hutch:
        running = hutch.start("exec", "--pids", "100", "--", "sh", "-c", "echo ready; cat")
        running.expect("ready")
        ids = [claim.stem for claim in hutch.runtime_dir.glob("hutch/*.lock")]
        hutch.keeper().kill()
        running.finish()
        assert cgroups_of(ids) != []
    assert cgroups_of(ids) == []


@on("native")
def test_the_soak_notices_a_leftover(hutch):
    with Soak(hutch, [hutch.place]) as soak:
        hutch.mkdir(hutch.root / "tmp/forgotten")
        with pytest.raises(AssertionError, match=r"left after the next start.*forgotten"):
            soak.run(hutch.place, 1, random.Random(1), lambda _: None)
