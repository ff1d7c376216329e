"""Odd replies, through the whole program. The cases in tests/faults/ cover the wire itself."""

import pytest

from lab.replies import Reply, data, delta, fragment, say, turn

ECHO_P = '{"command": "echo p"}'


def test_a_call_written_as_text_is_run_and_the_thinking_kept_out_of_the_answer(hutch, model):
    call = "<think>Hm.</think><function=bash><parameter=command>echo p</parameter></function>"
    model.script(say(*call).byte_by_byte(), say("So.</th", "ink>Done."))
    assert hutch("run", "Ask.").out == "Done.\n"
    assert model.last.texts("tool")[0].strip() == "p"


@pytest.mark.parametrize("fields", [{}, {"id": "call_0"}], ids=["no id", "the same id"])
def test_calls_in_different_turns_get_different_ids(hutch, model, fields):
    reply = turn(fragment("bash", ECHO_P, index=0, **fields), finish_reason="tool_calls")
    model.script(reply, reply, say("Done."))
    assert hutch.run().verdict == ("done", 0)
    assert len({call["id"] for call in model.last.calls}) == 2


def test_empty_arguments_mean_none(hutch, model):
    hutch.write("landmark.txt", "")
    model.script(turn(fragment("list_dir", "", id="a", index=0)), say("Done."))
    assert hutch.run().verdict == ("done", 0)
    assert "landmark.txt" in model.last.texts("tool")[0]


@pytest.mark.parametrize("finish_reason", ["length", "tool_calls"])
def test_a_call_that_was_cut_off_is_never_run(hutch, model, finish_reason):
    cut = fragment("write_file", '{"path":"a","content":"ab', id="a", index=0)
    model.script(turn(cut, finish_reason=finish_reason), say("Done."))
    assert hutch.run().verdict == ("done", 0)
    assert not (hutch.project / "a").exists()
    assert model.last.calls[0]["function"]["arguments"] == "{}"
    assert model.last.texts("tool")[0].startswith("Error: ")
    assert "smaller" in model.last.texts("tool")[0]


def test_one_huge_chunk_may_hold_text_finish_and_usage(hutch, model):
    text = "long " * 200_000 + "end"
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}
    model.script(Reply([data({"choices": [choice], "usage": usage})]))
    result = hutch.run().json
    assert (result["output"], result["usage"]["total_tokens"]) == (text, 16)


@pytest.mark.parametrize("bad", [b"\xff", rb"\ud83d", rb"\u0000"])
def test_text_that_is_not_unicode_does_not_spoil_the_history(hutch, model, bad):
    text = delta(content="a?b").replace(b"?", bad)
    model.script(turn(text, fragment("bash", ECHO_P, id="p", index=0)), say("Done."))
    assert hutch.run().verdict == ("done", 0)
    assert model.last.texts("tool")[0].strip() == "p"


def test_reasoning_and_signatures_go_back_after_a_resume(hutch, model):
    extra = {"google": {"thought_signature": "c2ln"}}
    call = fragment("bash", ECHO_P, id="p", extra_content=extra)
    model.script(turn(delta(reasoning_content="Hm."), call), say("Done."), say("Again."))
    hutch.run()
    assert hutch.run("--continue").verdict == ("done", 0)
    assert model.last.messages[2]["reasoning_content"] == "Hm."
    assert model.last.calls[0]["extra_content"] == extra
