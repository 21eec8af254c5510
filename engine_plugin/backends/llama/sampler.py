"""Picks the next token."""

import ctypes
import os
import tempfile
from collections.abc import Callable, Collection
from typing import Any

import llama_cpp as lib
import numpy as np

from engine_plugin.backends.llama.model import LlamaModel, errors
from engine_plugin.backends.llama.schema import to_grammar
from engine_plugin.core.errors import InputError
from engine_plugin.core.options import GptOptions

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Sampler:
    def __init__(self, model: LlamaModel, options: GptOptions) -> None:
        grammar = options.grammar if options.json_schema is None else to_grammar(options.json_schema)
        self.banned: list[int] = []
        self._model = model
        self._grammar: Any = None
        self.bind(grammar)
        self._ids = np.arange(model.size, dtype=np.int32)
        self._candidates = np.zeros(model.size, _CANDIDATE)
        steps = [
            lib.llama_sampler_init_top_k(options.top_k),
            lib.llama_sampler_init_penalties(
                model.size,
                options.penalty_tokens,
                options.repeat_penalty,
                options.frequency_penalty,
                options.presence_penalty,
            ),
        ]
        if options.temperature:
            steps += [
                lib.llama_sampler_init_top_p(options.top_p, 1),
                lib.llama_sampler_init_min_p(options.min_p, 1),
                lib.llama_sampler_init_temp(options.temperature),
                lib.llama_sampler_init_dist(lib.LLAMA_DEFAULT_SEED if options.seed is None else options.seed),
            ]
        else:
            steps.append(lib.llama_sampler_init_greedy())
        self._chain = lib.llama_sampler_chain_init(lib.llama_sampler_chain_default_params())
        for step in steps:
            lib.llama_sampler_chain_add(self._chain, step)

    @property
    def bound(self) -> bool:
        return bool(self._grammar)

    def bind(self, grammar: str | None, spared: Collection[int] = ()) -> None:
        """From here on, keep to this GBNF, or to none. Of the control tokens, it may only use those `spared`."""
        if self._grammar:
            lib.llama_sampler_free(self._grammar)
            self._grammar = None
        self._grammar = _grammar(self._model, grammar) if grammar else None
        self.banned = [token for token in self._model.markers if token not in spared] if grammar else []

    def pick(self, logits: Any, review: Callable[[int], None] | None = None) -> int:
        """`review` sees the model's own choice, and may `bind` a grammar that this token must already keep to."""
        token = self._choose(logits, self._chain)
        if review:
            review(token)
        if self._grammar:
            # Masking the whole vocabulary costs more than the token did, so check the pick first.
            single = np.array([(token, 0, 0)], _CANDIDATE)
            _apply(single, self._grammar)
            if not np.isfinite(single["logit"][0]):
                token = self._choose(logits, self._grammar, self._chain)
            lib.llama_sampler_accept(self._grammar, token)
        lib.llama_sampler_accept(self._chain, token)
        return token

    def close(self) -> None:
        lib.llama_sampler_free(self._chain)
        if self._grammar:
            lib.llama_sampler_free(self._grammar)

    def _choose(self, logits: Any, *samplers: Any) -> int:
        self._candidates["id"], self._candidates["logit"] = self._ids, logits
        if self.banned:
            self._candidates["logit"][self.banned] = -np.inf
        result = _apply(self._candidates, *samplers)
        chosen = result.data[result.selected]
        if not np.isfinite(chosen.logit):  # Accepting it would abort the process.
            raise InputError("The grammar allows none of the model's tokens here. Check its rules.")
        return int(chosen.id)


def _apply(candidates: Any, *samplers: Any) -> Any:
    array = lib.llama_token_data_array(candidates.ctypes.data_as(lib.llama_token_data_p), len(candidates), -1, False)
    for sampler in samplers:
        lib.llama_sampler_apply(sampler, ctypes.byref(array))
    return array


def _grammar(model: LlamaModel, source: str) -> Any:
    errors.clear()
    with tempfile.TemporaryFile() as printed:  # The parser says which rule is wrong on stderr, not in the log.
        stderr = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            sampler = lib.llama_sampler_init_grammar(model.vocab, source.encode(), b"root")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        printed.seek(0)
        reasons = [*printed.read().decode(errors="replace").splitlines(), *errors, "no reason given"]
    if not sampler:
        raise InputError(f"The grammar is not valid GBNF: {reasons[0].removeprefix('parse: ')}")
    return sampler
