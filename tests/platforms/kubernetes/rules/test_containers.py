"""Commands and variables, by whichever way they reach a container."""

from tests.rules.tables import JOB, SLURM, Case, app, carried, load, main, pod_with, rule_tests

CASES = [
    Case(
        rule="command-is-one-word",
        given=[app()],
        bad=load("args: [--port, '8000', --model big]"),
        good=load("args: [--model, big, -t 1004]"),
        at="workloads.w.args.2",
        says='"--model big" for one word',
    ),
    Case(
        rule="command-is-one-word",
        given=[app()],
        bad=main("command: [python train.py]"),
        good=main("command: [sh, -c, --x y]"),
        at="workloads.w.pod",
        says="for one word",
    ),
    Case(
        rule="command-is-one-word",
        given=[],
        bad=pod_with("command: [python train.py]"),
        good=pod_with("command: [/opt/my tools/train]"),
        at="Pod",
        says="for one word",
    ),
    Case(
        rule="variable-not-expanded",
        given=[app()],
        bad=load("env: {PATH: '$PATH:/opt/bin'}"),
        good=load("env: {PATH: '/opt/bin', A: '$(PATH_B)'}"),
        at="workloads.w.env.PATH",
        says="holds $PATH",
    ),
    Case(
        rule="variable-not-expanded",
        given=[],
        bad=pod_with("env: [{name: P, value: '$(P):/x'}]"),
        good=pod_with("env: [{name: P, value: a}, {name: P, value: '$(P):/x'}]"),
        at="Pod",
        says="holds $P",
    ),
    Case(
        rule="variable-not-expanded",
        given=[app("env: {MODEL: big}")],
        bad=load("args: ['--model=$MODEL']"),
        good=load("args: ['--model=$(MODEL)']"),
        at="workloads.w.args.0",
        says="passes $MODEL",
        fix="$(MODEL)",
    ),
    Case(
        rule="variable-not-expanded",
        given=[SLURM, JOB],
        bad=load("env: {PATH: '${PATH}:/x'}"),
        good=load("setup: ['export PATH=$PATH:/x']"),
        at="workloads.w.env.PATH",
        says="holds $PATH",
        fix="setup",
    ),
    Case(
        rule="service-name-sets-variable",
        given=[app("port: 8000", "vllm")],
        bad={},
        good=load("pod: {enableServiceLinks: false}", "vllm"),
        at="workloads.vllm",
        says="VLLM_PORT=tcp",
    ),
    Case(
        rule="service-name-sets-variable",
        given=[
            app("image: quay.io/jupyter/base-notebook:1"),
            carried("v1", "Service", "spec: {ports: [{port: 80}]}", "jupyter", "w"),
        ],
        bad={},
        good=load("env: {JUPYTER_PORT: '8888'}"),
        at="workloads.w",
        says="stops Jupyter",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
