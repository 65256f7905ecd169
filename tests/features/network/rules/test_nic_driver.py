"""The NIC driver's image, settings and upgrades."""

from tests.rules.tables import (
    IB,
    PER_POOL,
    PREINSTALLED,
    SECURE,
    Case,
    driver,
    fabric,
    patch,
    pool,
    rule_tests,
    second_pool,
)

CASES = [
    Case(
        rule="driver-image-missing",
        given=[IB, PREINSTALLED, "nodeOS: talos"],
        bad={},
        good="nicDriver: {preinstalled: true}",
        at="nodeOS",
        says="no NIC driver image for talos",
    ),
    Case(
        rule="peermem-without-nic-driver",
        given=[IB, second_pool()],
        bad=driver("peermem: true"),
        good=[PER_POOL, pool("driver: {peermem: true}")],
        at="driver.peermem",
        says="pool q is on no fabric",
    ),
    Case(
        rule="secure-boot-unsigned-driver",
        given=[SECURE, IB, PREINSTALLED],
        bad={},
        good="nicDriver: {image: registry.example.com/doca}",
        at="secureBoot",
        says="NIC driver is unsigned",
    ),
    Case(
        rule="key-has-no-effect",
        given=[IB, "nicDriver: {env: {A: b}}"],
        bad="nicDriver: {preinstalled: true}",
        good={},
        at="nicDriver.env",
        says="nicDriver.env does nothing",
    ),
    Case(
        rule="setting-unused",
        given=["nicDriver: {env: {A: b}}"],
        bad={},
        good=IB,
        at="nicDriver",
        says="no NIC driver",
    ),
    Case(
        rule="driver-image-missing",
        given=[IB],
        bad="nicDriver: {version: 24.10-0.7.0.0-0-ubuntu22.04-amd64}",
        good="nicDriver: {version: 24.10-0.7.0.0-0}",
        at="nicDriver.version",
        says="appends the OS",
    ),
    Case(
        rule="nic-upgrade-on-one-worker",
        given=[IB, fabric("drain: false")],
        bad="nicDriver: {upgrade: {auto: true}}",
        good={},
        at="nicDriver.upgrade.auto",
        says="drain: false",
    ),
    Case(
        rule="safeguard-removed",
        given=[IB, "nicDriver: {env: {A: b}}"],
        bad=patch("NicClusterPolicy", "spec: {ofedDriver: {env: [{name: C, value: d}]}}"),
        good="nicDriver: {env: {C: d}}",
        at="patches.x",
        says="loses A from ofedDriver.env",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
