"""Taints, as kubectl writes them and as objects hold them, and the tolerations that match."""

from typing import Any, NamedTuple

from gpufleet.kube.objects import text


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @classmethod
    def parse(cls, written: str) -> "Taint":
        pair, _, effect = written.rpartition(":")
        key, _, value = pair.partition("=")
        return cls(key, value, effect)

    @classmethod
    def read(cls, fields: Any) -> "Taint":
        return cls(text(fields, "key"), text(fields, "value"), text(fields, "effect"))

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"

    @property
    def repels(self) -> bool:
        return self.effect != "PreferNoSchedule"

    def fields(self) -> dict[str, str]:
        return {key: value for key, value in self._asdict().items() if value}

    def toleration(self) -> dict[str, str]:
        """Without a value, it stands for every value."""
        return {"key": self.key, "operator": "Equal" if self.value else "Exists"} | self.fields()

    def is_tolerated_by(self, toleration: dict[str, Any]) -> bool:
        if toleration.get("effect") not in (None, "", self.effect):
            return False
        if toleration.get("operator") == "Exists":
            return toleration.get("key") in (None, "", self.key)
        return (toleration.get("key"), toleration.get("value", "")) == (self.key, self.value)
