"""GL objects that are freed together, and the scene's shaders."""

import re
from typing import Any, TypeVar

import moderngl

from sample_game import read
from sample_game.mesh import Floats, Indices

_Resource = TypeVar("_Resource")


class Resources:
    def __init__(self, context: moderngl.Context, **defines: int) -> None:
        self.context = context
        self._header = "#version 330 core\n" + "".join(f"#define {name} {value:d}\n" for name, value in defines.items())
        self._kept: list[Any] = []
        self._uniforms: dict[str, list[Any]] = {}

    def keep(self, resource: _Resource) -> _Resource:
        self._kept.append(resource)
        return resource

    def program(self, vertex: str, fragment: str | None = None, varyings: tuple[str, ...] = ()) -> Any:
        sources = self._source(vertex), self._source(fragment) if fragment else None
        program: Any = self.keep(self.context.program(*sources, varyings=varyings))
        for name in program:
            if isinstance(program[name], moderngl.Uniform):
                self._uniforms.setdefault(name, []).append(program[name])
        return program

    def set(self, **values: Any) -> None:
        """Set uniforms in every program that has them. Drivers differ in which unused ones they drop."""
        for name, value in values.items():
            for uniform in self._uniforms.get(name, ()):
                if isinstance(value, int | float):
                    uniform.value = value
                else:
                    uniform.write(value)

    def buffer(self, values: Floats) -> moderngl.Buffer:
        return self.keep(self.context.buffer(values.tobytes()))

    def indices(self, values: Indices) -> moderngl.Buffer:
        return self.keep(self.context.buffer(values.astype("u4").tobytes()))

    def array(
        self, program: Any, *content: tuple[Any, ...], indices: moderngl.Buffer | None = None
    ) -> moderngl.VertexArray:
        return self.keep(self.context.vertex_array(program, list(content), indices))

    def release(self) -> None:
        while self._kept:
            self._kept.pop().release()

    def _source(self, name: str) -> str:
        source = re.sub(r'#include "(.+)"', lambda found: read(f"shaders/{found[1]}"), read(f"shaders/{name}"))
        return self._header + source
