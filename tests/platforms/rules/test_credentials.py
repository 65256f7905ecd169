"""Passwords and tokens, wherever they are written."""

from tests.rules.tables import JOB, SLURM, Case, app, carried, load, main, policy, rule_tests

HARMLESS = "MAX_TOKENS: '100000', TOKENIZER: a/b-large, EOS_TOKEN: end_of_text, API_KEY: EMPTY"


CASES = [
    Case(
        rule="secret-in-git",
        given=[app()],
        bad=load("env: {DB_PASSWORD: swordfish}"),
        good=load(f"env: {{{HARMLESS}, HF_TOKEN: {{secret: hf-login, key: token}}}}"),
        at="workloads.w.env.DB_PASSWORD",
        says="the value of DB_PASSWORD",
    ),
    Case(
        rule="secret-in-git",
        given=[app()],
        bad=load("args: [--api-key, swordfish]"),
        good=load("args: [--api-key, '$(KEY)', --tokenizer, org/model]"),
        at="workloads.w.args.1",
        says="the value of --api-key",
    ),
    Case(
        rule="secret-in-git",
        given=[app()],
        bad=load("command: [sh, -c, HF_TOKEN=swordfish serve]"),
        good=load(
            "command: [sh, -c, HF_TOKEN_FILE=token.txt serve --max-num-batched-tokens 1048576]"
        ),
        at="workloads.w.command.2",
        says="the value of HF_TOKEN",
    ),
    Case(
        rule="secret-in-git",
        given=[app()],
        bad=main("env: [{name: HF_TOKEN, value: swordfish}]"),
        good=main("env: [{name: HF_TOKEN, value: ''}]"),
        at="workloads.w.pod.containers.0.env.0.value",
        says="HF_TOKEN",
    ),
    Case(
        rule="secret-in-git",
        given=[app()],
        bad={"workloads": {"w": {"annotations": {"a": "hf_" + "a" * 34}}}},
        good=load("annotations: {a: hf_transfer}"),
        at="workloads.w.annotations.a",
        says="a token",
    ),
    Case(
        rule="secret-in-git",
        given=[],
        bad=policy("driver: {env: [{name: NGC_API_KEY, value: swordfish}]}"),
        good=policy("driver: {env: [{name: NGC_API_KEY_FILE, value: key.txt}]}"),
        at="patches.x.merge.spec.driver.env.0.value",
        says="NGC_API_KEY",
    ),
    Case(
        rule="secret-in-git",
        given=[],
        bad=carried("v1", "ConfigMap", "data: {WANDB_API_KEY: swordfish}"),
        good=carried("v1", "ConfigMap", "data: {WANDB_PROJECT: swordfish}"),
        at="ConfigMap",
        says="WANDB_API_KEY",
    ),
    Case(
        rule="secret-in-git",
        given=[SLURM, JOB],
        bad=load("env: {HF_TOKEN: swordfish}"),
        good=load("setup: ['export HF_TOKEN=$(cat ~/.token)']"),
        at="workloads.w.env.HF_TOKEN",
        says="HF_TOKEN",
        fix="setup",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
