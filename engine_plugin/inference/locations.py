"""From what a developer asked for to the places where it will run. Starts nothing."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.core import checks
from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.features import FEATURES
from engine_plugin.core.options import GptSettings
from engine_plugin.core.places import CLOUD, Endpoint, Hybrid, address
from engine_plugin.gpu.placement import check_device, supports
from engine_plugin.models.card import ModelCard
from engine_plugin.models.repository import Repository
from engine_plugin.workers.messages import WorkerSpec

Where = str | Endpoint | Hybrid

# With another place to go to, the player should not wait through an endpoint's retries or its usual time-out.
_BRIEF_TIMEOUT_S, _LEAST_TIMEOUT_S, _TARGETS_PER_TIMEOUT = 5.0, 2.0, 4


@dataclass(frozen=True)
class ModelSpec:
    """All that was asked for an instance, except where it runs."""

    feature: str
    model: str
    """As it was written, since an endpoint's "maker/model" is no path."""
    threads: int | None = None
    settings: GptSettings | None = None
    endpoint: Endpoint = dataclasses.field(default_factory=Endpoint)
    """What "cloud" stands for."""
    for_npcs: bool = False
    inherited: bool = False
    """Whether `model` is the engine's, as none was named."""
    usual: str = "auto"
    """The engine's model, which runs here when `model` is only an endpoint's."""


def check_where(feature: str, device: object) -> Where:
    if isinstance(device, list | tuple):
        device = Hybrid(device)
    if isinstance(device, Hybrid):
        for place in device.places:
            check_where(feature, place)
        return device
    if isinstance(device, Endpoint):
        return device
    if not isinstance(device, str):  # Its repr could hold a key.
        raise InputError(f"device must be a name, an Endpoint, a Hybrid or a list, not {type(device).__name__}.")
    return CLOUD if device == CLOUD else check_device(feature, device)


def by_feature(value: object) -> dict[str, Where]:
    """The characters' devices. One alone is the language model's, and speech recognition's if that can use it."""
    if not isinstance(value, Mapping):
        where = check_where("gpt", value)
        if not isinstance(where, str) or where == CLOUD:  # The player's voice is only sent where that is asked for.
            return {"gpt": where}
        return {"gpt": where, "asr": where if supports("asr", where) else "auto"}
    return {checks.choice("feature", one, FEATURES): check_where(one, device) for one, device in value.items()}


def locate(spec: ModelSpec, where: Where, repository: Repository) -> list[WorkerSpec]:
    card = _card(repository, spec.feature, spec.model)
    only_cloud = bool(card and not card.local)
    model = _local_model(spec, card)
    if not isinstance(where, Hybrid):
        if where == "auto" and only_cloud:
            where = CLOUD
        if isinstance(where, str) and where != CLOUD:
            if only_cloud and not spec.inherited:
                raise InputError(f"{spec.model} runs only in the cloud, not on {where!r}. Use device='cloud'.")
            return [_local(spec, model, where)]
        return [_remote(spec, _endpoint(spec, where, repository))]
    endpoints = {
        one: _endpoint(spec, one, repository) for one in where.places if isinstance(one, Endpoint) or one == CLOUD
    }
    # Vectors from two models cannot be compared. Characters use only scores, and each job's are one model's.
    if where.same_model or (spec.feature == "embed" and not spec.for_npcs):
        model = _same_model(spec.feature, model, list(endpoints.values()), repository)
    found = []
    for place in where.places:
        if endpoint := endpoints.get(place):
            found.append(_remote(spec, endpoint if place == where.places[-1] else _impatient(endpoint, where)))
        else:
            found.append(_local(spec, model, str(place)))
    return found


def _local_model(spec: ModelSpec, card: ModelCard | None) -> str:
    known = card.local if card else not spec.endpoint.url or os.path.exists(spec.model)  # noqa: PTH110
    if known:
        return spec.model
    return "auto" if spec.usual == spec.model else spec.usual


def _local(spec: ModelSpec, model: str, device: str) -> WorkerSpec:
    return WorkerSpec(spec.feature, checks.name_or_path("model", model), device, spec.threads, spec.settings)


def _remote(spec: ModelSpec, endpoint: Endpoint) -> WorkerSpec:
    return WorkerSpec(
        spec.feature, str(endpoint.model), CLOUD, loader=CloudLoader(spec.feature, endpoint, spec.for_npcs)
    )


def _endpoint(spec: ModelSpec, place: str | Endpoint, repository: Repository) -> Endpoint:
    """Fill in what the endpoint leaves open, from the instance's model and its card."""
    endpoint = place if isinstance(place, Endpoint) else spec.endpoint
    named = None if spec.model == "auto" else spec.model
    own_file = spec.inherited and Path(spec.model).is_absolute()  # Its path is nothing to tell a server.
    model, voice = endpoint.model or (None if own_file else named), endpoint.voice
    if spec.feature == "tts" and endpoint.model:  # The instance's model is then a voice, as a character's is.
        name = named and Path(named).name.removesuffix(".onnx")
        voice = voice or name if not isinstance(voice, Mapping) else voice.get(name or "auto")
    endpoint = dataclasses.replace(endpoint, model=model, voice=None if isinstance(voice, Mapping) else voice)
    if not endpoint.url:
        card = _card(repository, spec.feature, model or "auto", strict=True)
        if not card or not card.url:
            raise InputError(
                f"There is no endpoint for the {spec.feature} model. "
                "Give its url, as in Endpoint(url, model, api_key), or name a model whose card has one."
            )
        body = {**card.request_body, **endpoint.body}
        model, same_as = body.pop("model", card.name), endpoint.same_as or card.name
        return dataclasses.replace(endpoint, url=card.url, model=model, body=body, same_as=same_as)
    if not model:
        raise InputError(f"Name the model that {address(endpoint)} is to run, with model=...")
    return endpoint


def _impatient(endpoint: Endpoint, hybrid: Hybrid) -> Endpoint:
    target_s = (hybrid.latency_ms or 0) / 1000
    timeout_s = max(_LEAST_TIMEOUT_S, _TARGETS_PER_TIMEOUT * target_s) if target_s else _BRIEF_TIMEOUT_S
    return dataclasses.replace(endpoint, retries=endpoint.retries or 0, timeout_s=endpoint.timeout_s or timeout_s)


def _same_model(feature: str, local: str, endpoints: list[Endpoint], repository: Repository) -> str:
    names = [name for name in (local, *(str(one.same_as or one.model) for one in endpoints)) if name != "auto"]
    if not names:
        raise InputError('"auto" may choose another model for each device. For the same model, name one.')
    cards = [_card(repository, feature, name) for name in names]
    if len({card.guid if card else name.casefold() for name, card in zip(names, cards, strict=True)}) > 1:
        raise InputError(
            f"Every place must run the same {feature} model, but {' and '.join(names)} are named. "
            f"If an endpoint has another name for it, say so with Endpoint(..., same_as={names[0]!r})."
        )
    return names[0]


def _card(repository: Repository, feature: str, model: str, *, strict: bool = False) -> ModelCard | None:
    """A bad card is for a local worker to report, as it does any other fault with a model."""
    if model != "auto":
        with contextlib.suppress(*(() if strict else (ModelError,))):
            return repository.look_up(model, feature)
    return None
