"""Small sizes of what scripts/soak --scale runs in full."""

from lab import scale
from lab.marks import everywhere, in_both_builds, on

on_both = on("docker", "native")


@everywhere
def test_sandboxes_are_blind_to_each_others_files_processes_and_ports(hutch):
    scale.neighbours(hutch, scale.SMALL)


@on_both
@in_both_builds
def test_a_flood_through_exec_arrives_whole_in_flat_memory(hutch):
    scale.flood_through_exec(hutch, scale.SMALL)


@on_both
@in_both_builds
def test_a_flood_through_the_bash_tool_is_counted_in_flat_memory(hutch):
    scale.flood_through_bash(hutch, scale.SMALL)


@on_both
@in_both_builds
def test_many_commands_cost_no_more_than_their_history(hutch):
    scale.many_commands(hutch, scale.SMALL)


@on_both
@in_both_builds
def test_a_large_file_goes_in_and_out_unchanged_in_flat_memory(hutch):
    scale.file_each_way(hutch, scale.SMALL)


@on_both
def test_operations_wait_their_turn_and_never_for_a_stalled_reader(hutch):
    scale.many_operations(hutch, scale.SMALL)
