"""A model server that fails: what is tried again, and what the user is told."""

import email.utils
import signal
import socket
import time

import pytest

from lab.marks import slow
from lab.replies import Reply, data, delta, fragment, http_error, say, stall, turn

ATTEMPTS = 5
PARTIAL = [delta(content="Half"), fragment("bash", '{"command": "touch ran"}', id="a", index=0)]
OVERLOADED = {"error": {"message": "overloaded", "type": "server_error", "code": 500}}

PASSING_FAULTS = {
    "status 500": http_error(500, "oops"),
    "status 429": http_error(429, "slow down"),
    "an error in a data line": Reply([*PARTIAL, data(OVERLOADED)]),
    "a dropped connection": Reply(PARTIAL, ending="drop"),
}
LASTING_FAULTS = {
    "a bad key": (http_error(401, "Incorrect API key provided"), "Incorrect API key"),
    "an unknown model": (http_error(404, "model 'x' not found"), "not found"),
    "a spent quota": (
        http_error(429, "You exceeded your current quota", code="insufficient_quota"),
        "quota",
    ),
    "a very long wait": (http_error(429, "slow down", retry_after="9000"), "slow down"),
}


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_a_passing_fault_is_retried_and_the_partial_turn_forgotten(hutch, model, fault):
    model.script(PASSING_FAULTS[fault], say("Whole."))
    events = hutch("run", "--events", "Ask.").events
    assert (events[-1]["status"], events[-1]["output"]) == ("done", "Whole.")
    assert [event["type"] for event in events].count("retry") == 1
    assert model.requests[1].messages == model.requests[0].messages
    assert not (hutch.project / "ran").exists()


@pytest.mark.parametrize("fault", LASTING_FAULTS)
def test_a_lasting_fault_is_reported_at_once(hutch, model, fault):
    reply, words = LASTING_FAULTS[fault]
    model.script(reply)
    outcome = hutch.run()
    assert outcome.verdict == ("model_error", 4)
    assert words in outcome.json["error"]


@slow
def test_retries_are_bounded(hutch, model):
    model.script(*[Reply(PARTIAL)] * ATTEMPTS)
    outcome = hutch("run", "Ask.")
    assert (outcome.code, outcome.out) == (4, "")


@slow
def test_reasoning_that_uses_up_the_output_is_not_an_answer(hutch, model):
    model.script(then=turn(delta(reasoning_content="Hmm, hmm"), finish_reason="length"))
    assert hutch.run().verdict == ("model_error", 4)
    assert len(model.requests) <= ATTEMPTS


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_short_retry_after_is_honoured(hutch, model, form):
    def busy():
        date = email.utils.formatdate(time.time() + 3, usegmt=True)
        return http_error(429, "slow down", retry_after="2" if form == "seconds" else date)

    model.script(busy, say("Done."))
    outcome = hutch.run()
    assert outcome.verdict == ("done", 0)
    assert "slow down" in outcome.err
    assert model.requests[1].arrived - model.requests[0].arrived > 1.9


def test_the_wait_before_a_retry_can_be_interrupted(hutch, model):
    model.script(http_error(429, "slow down", retry_after="60"))
    running = hutch.start("run", "--events", "Ask.")
    running.expect('"retry"')
    running.signal(signal.SIGINT)
    outcome = running.finish()
    assert (outcome.events[-1]["status"], outcome.code) == ("interrupted", 130)


def test_a_silence_is_shown_and_then_ends_the_run(hutch, model):
    model.script(stall(delta(content="Half")))
    outcome = hutch.run("--idle-timeout", "0.3")
    assert outcome.verdict == ("model_error", 4)
    assert "has sent nothing for 0.15 s" in outcome.err
    assert "--idle-timeout" in outcome.json["error"]


def test_an_unreachable_server_is_named_with_the_way_to_choose_another(hutch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        outcome = hutch("run", "--events", "--base-url", f"http://{address}/v1", "Ask.")
    result = outcome.events[-1]
    assert (result["status"], outcome.code) == ("model_error", 4)
    assert address in result["error"]
    assert "--base-url" in result["error"]
    assert "retry" not in [event["type"] for event in outcome.events]
