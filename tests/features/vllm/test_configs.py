"""A model that is read from its config.json."""

import json

import pytest

from tests.features.vllm.test_estimate import QWEN3_14B
from tests.rules.tables import vllm
from tests.support.repo import KUBERNETES

CONFIG = "clusters/_models/config.json"


def described(repo, config, weights="28Gi"):
    repo.write(CONFIG, json.dumps(config, indent=1) if isinstance(config, dict) else config)
    models = {"models": {"our/model": {"config": "_models/config.json", "weights": weights}}}
    return repo.cluster(KUBERNETES, vllm("model: our/model"), models)


def test_a_described_model_is_checked(repo):
    assert described(repo, QWEN3_14B).findings() == []
    assert described(repo, QWEN3_14B, "50Gi").rules() == ["model-exceeds-gpu-memory"]


@pytest.mark.parametrize(
    ("config", "rule", "says"),
    [
        (b'{\n"a": 1,\n', "model-config-invalid", "not JSON"),
        (b"\xff\xfe\xfd", "model-config-invalid", "not text"),
        (b"[" * 200_000, "model-config-invalid", "too deep"),
        (b"[]", "model-config-invalid", "no map"),
        (b" " * (3 << 20), "limit-exceeded", "over 2 MiB"),
        (QWEN3_14B | {"num_hidden_layers": "40"}, "model-config-invalid", "a whole number"),
        (QWEN3_14B | {"num_hidden_layers": 10**30}, "model-config-invalid", "a whole number"),
        (QWEN3_14B | {"vocab_size": None}, "model-not-checked", "has no vocab_size"),
        (QWEN3_14B | {"model_type": "jamba"}, "model-not-checked", 'architecture "jamba"'),
    ],
    ids=range(9),
)
def test_a_config_that_cannot_be_used_gets_one_finding(repo, config, rule, says):
    (finding,) = described(repo, config).findings()
    assert finding["rule"] == rule and says in finding["message"]
    assert (finding["file"] == CONFIG) == (rule == "model-config-invalid")


def test_the_weights_of_an_unknown_architecture_are_still_judged(repo):
    rules = described(repo, {"model_type": "jamba"}, "90Gi").rules()
    assert sorted(rules) == ["model-exceeds-gpu-memory", "model-not-checked"]
