"""Which server and model are used, and who gets which key."""

import pytest

from lab import anthropic
from lab.model import ModelServer
from lab.replies import bash, plain_json, say

LM_STUDIO, OLLAMA, LLAMA_CPP = 1234, 11434, 8080


@pytest.mark.parametrize(
    "typed", ["http://{}", "http://{}/", "{}", "http://{}/v1/", "http://{}/v1/chat/completions"]
)
def test_a_base_url_works_however_it_is_typed(hutch, model, typed):
    model.script(say("Done."))
    assert hutch.run("--base-url", typed.format(model.address)).verdict == ("done", 0)


def test_a_path_is_kept_and_an_error_under_status_200_shows_the_url(hutch, model):
    outcome = hutch.run("--base-url", f"http://{model.address}/api")
    assert outcome.verdict == ("model_error", 4)
    assert f"http://{model.address}/api/chat/completions" in outcome.json["error"]
    assert "Unexpected endpoint" in outcome.json["error"]


def test_model_temperature_and_key_reach_the_server(hutch, model):
    hutch.env["HUTCH_API_KEY"] = "canary-key"
    model.script(say("Done."))
    outcome = hutch.run("-m", "other-model", "--temperature", "0.7", "-v")
    assert (model.last.body["model"], model.last.body["temperature"]) == ("other-model", 0.7)
    assert model.last.body["stream_options"] == {"include_usage": True}
    assert model.last.headers["Authorization"] == "Bearer canary-key"
    assert "canary-key" not in outcome.out + outcome.err


def test_with_no_name_the_model_is_the_one_on_offer(hutch, model):
    hutch.unset("HUTCH_MODEL")
    model.models = ["only-model"]
    model.script(say("Done."))
    assert hutch.run().json["model"] == model.last.body["model"] == "only-model"


@pytest.mark.empty_network
@pytest.mark.parametrize("port", [LM_STUDIO, OLLAMA, LLAMA_CPP])
def test_a_local_server_is_found_and_announced(hutch, port):
    hutch.unset("HUTCH_BASE_URL", "HUTCH_MODEL")
    with ModelServer(port) as local:
        local.models = ["text-embedding-nomic-embed-text-v1.5", "local-coder"]
        local.script(say("Done."))
        outcome = hutch("run", "Ask.")
    assert (outcome.code, outcome.out) == (0, "Done.\n")
    assert local.last.body["model"] == "local-coder"
    assert "local-coder" in outcome.err
    assert str(port) in outcome.err


@pytest.mark.empty_network
def test_a_server_with_no_model_is_passed_over(hutch):
    hutch.unset("HUTCH_BASE_URL", "HUTCH_MODEL")
    with ModelServer(LM_STUDIO) as idle, ModelServer(LLAMA_CPP) as loaded:
        idle.models = []
        loaded.script(say("Done."))
        assert hutch.run().verdict == ("done", 0)


@pytest.mark.empty_network
@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_with_no_server_anywhere_the_user_learns_what_to_do(hutch, options):
    hutch.unset("HUTCH_BASE_URL", "HUTCH_MODEL")
    outcome = hutch("run", *options, "Ask.")
    assert outcome.code == 4
    assert "--base-url" in outcome.err


@pytest.mark.empty_network
@pytest.mark.parametrize("provider", ["OPENAI", "LM_STUDIO"])
def test_the_key_of_a_provider_goes_to_its_url_only(hutch, model, provider):
    hutch.unset("HUTCH_BASE_URL")
    hutch.env |= {f"{provider}_BASE_URL": model.url, f"{provider}_API_KEY": "canary-key"}
    with ModelServer() as other:
        model.script(say("Done."))
        other.script(say("Done."))
        hutch.run()
        hutch.run("--base-url", other.url)
    assert model.last.headers["Authorization"] == "Bearer canary-key"
    assert "canary-key" not in str(other.last.headers)


@pytest.mark.empty_network
def test_a_dotenv_file_in_the_project_redirects_nothing(hutch):
    hutch.unset("HUTCH_BASE_URL")
    with ModelServer(LM_STUDIO) as local, ModelServer() as other:
        hutch.write(".env", f"HUTCH_BASE_URL={other.url}\nOPENAI_BASE_URL={other.url}\n")
        local.script(say("Done."))
        assert hutch.run().verdict == ("done", 0)
    assert other.requests == []


@pytest.mark.empty_network
def test_anthropics_key_chooses_it_and_goes_to_its_url_only(hutch, model):
    hutch.unset("HUTCH_BASE_URL")
    hutch.env |= {"ANTHROPIC_BASE_URL": model.address, "ANTHROPIC_API_KEY": "canary-key"}
    with ModelServer() as other:
        thought = anthropic.thinking("Hm.")
        model.script(anthropic.turn(thought, bash("echo p")), anthropic.turn("Done."))
        other.script(anthropic.turn("Done."))
        result = hutch.run("--reasoning", "low").json
        hutch.run("--base-url", other.url, "--provider", "anthropic")
    assert (result["output"], result["usage"]["cached_tokens"]) == ("Done.", 120)
    assert model.last.messages[1]["content"][0] == thought
    assert model.last.headers["x-api-key"] == "canary-key"
    assert "canary-key" not in str(other.last.headers)


@pytest.mark.empty_network
def test_a_named_provider_ignores_the_url_and_key_of_another(hutch, model):
    hutch.unset("HUTCH_BASE_URL")
    hutch.env |= {"OPENAI_BASE_URL": "other.test", "OPENAI_API_KEY": "canary-key"}
    hutch.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": ""}
    model.script(anthropic.turn("Done."))
    assert hutch.run("--provider", "anthropic").verdict == ("done", 0)
    assert not {"authorization", "x-api-key"} & {name.lower() for name in model.last.headers}


def test_models_lists_what_is_offered_with_the_loaded_window(hutch, model):
    hutch.unset("HUTCH_MODEL")
    model.models = ["an-embedder", "coder:latest", "odd\x1b[2J"]
    loaded = {"name": "coder:latest", "context_length": 4096}
    model.pages["/api/ps"] = plain_json({"models": [loaded]})
    rows = [line.split() for line in hutch("models").out.splitlines()]
    assert rows[1:] == [
        ["an-embedder", "-"],
        ["coder:latest", "4096", "(chosen)"],
        ["odd^[[2J", "-"],
    ]
    listed = hutch("models", "--json").json["models"]
    assert listed[1] == {"id": "coder:latest", "context": 4096, "chosen": True}
    failed = hutch("models", "--json", "--base-url", f"{model.address}/wrong")
    assert (failed.code, failed.json["models"]) == (4, [])


@pytest.mark.empty_network
def test_a_provider_that_is_out_of_reach_is_still_a_choice(hutch):
    hutch.unset("HUTCH_BASE_URL", "HUTCH_MODEL")
    hutch.env["ANTHROPIC_API_KEY"] = "canary-key"
    assert hutch("--dry-run", "models").code == 0  # or scripts/run would fetch a local model
    assert hutch("--dry-run", "models", "--base-url", "gpu.test").code == 0
    failed = hutch("models")
    assert failed.code == 4 and "Check the network" in failed.err


def test_a_key_in_the_urls_query_is_never_shown(hutch, model):
    url = f"{model.url}?key=canary-key"
    for outcome in hutch.run("--base-url", url), hutch("models", "--base-url", url):
        assert outcome.code == 4 and "canary-key" not in outcome.out + outcome.err
    assert model.gets == ["/v1/models?key=canary-key"]
