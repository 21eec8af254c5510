"""Picks the next token, and keeps it to a grammar.

A game's own GBNF runs on llama.cpp. llguidance reads GBNF too, but its lexer is greedy: after `[a-z]+` it never
matches "s", so some grammars would change their meaning.
"""

import ctypes
import os
import tempfile
import weakref
from collections.abc import Callable
from typing import Any

import llama_cpp as lib
import numpy as np

from engine_plugin.backends.llama import schema
from engine_plugin.backends.llama.model import LlamaModel, errors
from engine_plugin.core.errors import InputError
from engine_plugin.core.options import GptOptions

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class GbnfGrammar:
    def __init__(self, model: LlamaModel, source: str) -> None:
        errors.clear()
        with tempfile.TemporaryFile() as printed:  # The parser says which rule is wrong on stderr, not in the log.
            stderr = os.dup(2)
            os.dup2(printed.fileno(), 2)
            try:
                self._handle = lib.llama_sampler_init_grammar(model.vocab, source.encode(), b"root")
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)
            printed.seek(0)
            reasons = [*printed.read().decode(errors="replace").splitlines(), *errors, "no reason given"]
        if not self._handle:
            raise InputError(f"The grammar is not valid GBNF: {reasons[0].removeprefix('parse: ')}")
        weakref.finalize(self, lib.llama_sampler_free, self._handle)
        self._markers = model.markers

    def allows(self, token: int) -> bool:
        single = np.array([(token, 0, 0)], _CANDIDATE)
        _apply(single, self._handle)
        return token not in self._markers and bool(np.isfinite(single["logit"][0]))

    def mask(self, candidates: Any) -> None:
        candidates["logit"][self._markers] = -np.inf
        _apply(candidates, self._handle)

    def accept(self, token: int) -> None:
        lib.llama_sampler_accept(self._handle, token)


class JsonGrammar:
    """One that the `schema` module made."""

    def __init__(self, model: LlamaModel, source: str) -> None:
        from llguidance import LLMatcher

        self._matcher = LLMatcher(model.grammar_tokenizer, source, log_level=0)

    def allows(self, token: int) -> bool:
        return bool(self._matcher.validate_tokens([token]))

    def mask(self, candidates: Any) -> None:
        candidates["logit"][np.frombuffer(self._matcher.compute_logit_bias(), np.uint8) == 0] = -np.inf

    def accept(self, token: int) -> None:
        if not self._matcher.consume_token(token):
            fault = self._matcher.get_error().splitlines()[0]
            raise InputError(f"The schema could not be kept to ({fault}). Simplify it.")


class Sampler:
    def __init__(self, model: LlamaModel, options: GptOptions) -> None:
        self.banned: list[int] = []
        self.grammar: GbnfGrammar | JsonGrammar | None = None
        if options.grammar:
            self.grammar = GbnfGrammar(model, options.grammar)
        elif options.json_schema is not None:
            self.grammar = JsonGrammar(model, schema.to_grammar(options.json_schema))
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
        weakref.finalize(self, lib.llama_sampler_free, self._chain)

    def pick(self, logits: Any, review: Callable[[int], None] | None = None) -> int:
        """`review` sees the model's own choice, and may set a `grammar` that this token must already keep to."""
        token = self._choose(logits)
        if review:
            review(token)
        if self.grammar:
            if not self.grammar.allows(token):  # Masking the whole vocabulary costs far more than checking one token.
                token = self._choose(logits, self.grammar.mask)
            self.grammar.accept(token)
        lib.llama_sampler_accept(self._chain, token)
        return token

    def _choose(self, logits: Any, mask: Callable[[Any], None] | None = None) -> int:
        self._candidates["id"], self._candidates["logit"] = self._ids, logits
        if self.banned:
            self._candidates["logit"][self.banned] = -np.inf
        if mask:
            mask(self._candidates)
        result = _apply(self._candidates, self._chain)
        chosen = result.data[result.selected]
        if not np.isfinite(chosen.logit):  # Accepting it would abort the process.
            raise InputError("The grammar allows none of the model's tokens here. Check its rules.")
        return int(chosen.id)


def _apply(candidates: Any, sampler: Any) -> Any:
    array = lib.llama_token_data_array(candidates.ctypes.data_as(lib.llama_token_data_p), len(candidates), -1, False)
    lib.llama_sampler_apply(sampler, ctypes.byref(array))
    return array
