"""The keys of `type: stable-diffusion`."""

from typing import Annotated

from gpufleet.spec import fields as f
from gpufleet.spec import types
from gpufleet.spec.fields import Section, doc
from gpufleet.spec.types.workloads import ModelStorage


class Model(Section, frozen=True, kw_only=True):
    url: Annotated[f.HttpUrl | None, doc("Default: Stable Diffusion 1.5 at Hugging Face.")] = None
    sha256: Annotated[f.Sha256 | None, doc("The file's checksum. Default: that model's.")] = None


class StableDiffusionFields(types.Served, frozen=True, kw_only=True):
    model: Annotated[Model, doc("For `stable-diffusion`, the file to download.")] = Model()
    storage: ModelStorage = None

    @property
    def claim(self) -> types.Storage:
        return self.storage or types.Storage()
