"""`attach`, and where each game library's frame begins and ends.

A frame must end after the drawing and before the wait, whether for vsync or a limiter: that wait is inference's time.
"""

import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

from engine_plugin.core.errors import InputError
from engine_plugin.engine import Engine, runtime_of
from engine_plugin.hosts.hooks import Hooks

_attached: weakref.WeakSet[Engine] = weakref.WeakSet()
_HOSTS = (
    "the pygame module, a pyglet or Arcade window, a Panda3D ShowBase, an Ursina app, "
    "a moderngl-window WindowConfig or window, or an asyncio event loop"
)


def attach(ai: Engine, host: object) -> Callable[[], None]:
    """Have `host` call `ai.begin_frame()` and `ai.end_frame()`. Returns a function that undoes it.

    `host` is the pygame module, a pyglet or Arcade window, a Panda3D ShowBase, an Ursina app, a moderngl-window
    WindowConfig or window, or an asyncio event loop.
    """
    if not isinstance(ai, Engine):
        raise InputError(f"attach(ai, host) takes the Engine first, not {type(ai).__name__}.")
    runtime_of(ai).check_open()
    if ai in _attached:
        raise InputError("This engine is already attached. First call the function that attach() returned.")
    hooks = Hooks(ai)
    _adapter_for(host)(hooks, host)
    _attached.add(ai)
    hooks.undo.callback(_attached.discard, ai)
    return hooks.detach


def _adapter_for(host: object) -> Callable[[Hooks, Any], None]:
    if isinstance(host, types.ModuleType) and host.__name__ == "pygame":
        return _pygame
    for module, name, adapter in (
        ("pyglet.window", "BaseWindow", _pyglet),
        ("direct.showbase.ShowBase", "ShowBase", _panda3d),
        ("moderngl_window.context.base", "WindowConfig", _moderngl_config),
        ("moderngl_window.context.base", "BaseWindow", _moderngl_window),
        ("asyncio", "AbstractEventLoop", _asyncio),
    ):
        if isinstance(host, getattr(sys.modules.get(module), name, ())):  # One that is not loaded cannot be it.
            return adapter
    given = f"the class {host.__name__}" if isinstance(host, type) else type(host).__name__
    raise InputError(f"attach() takes {_HOSTS}, not {given}. In any other loop, call begin_frame() and end_frame().")


def _pygame(hooks: Hooks, pygame: Any) -> None:
    """pygame has no hooks, but every loop reads events after its wait, and flips before it."""
    for name in ("get", "poll", "pump"):
        hooks.before(pygame.event, name, hooks.begin)
    for name in ("flip", "update"):
        hooks.before(pygame.display, name, hooks.present)


def _pyglet(hooks: Hooks, window: Any) -> None:
    """Also Arcade. Updates are scheduled apart from drawing, so a frame begins with whatever falls due first."""
    import pyglet

    clock = pyglet.app.event_loop.clock

    def begin_if_due() -> None:  # The clock is also asked after each key press and mouse move.
        if clock.get_sleep_time(True) == 0:
            hooks.begin()

    hooks.before(clock, "call_scheduled_functions", begin_if_due)
    hooks.before(window, "flip", hooks.present)


def _panda3d(hooks: Hooks, base: Any) -> None:
    """Also Ursina. One call at sort 50 waits for the last flip, draws, and then sleeps for the limiter.

    So a last, empty display region ends the frame from inside that call, and the flip is brought forward.
    """
    from panda3d.core import Camera, NodePath, PythonCallbackObject

    def add_task(function: Callable[[], None], sort: int) -> None:
        def step(task: Any) -> Any:
            function()
            return task.cont

        hooks.undo.callback(base.taskMgr.add(step, "engine-plugin", sort=sort).remove)

    add_task(hooks.begin, -100)  # Input is read at -50.
    if not base.win or not base.graphicsEngine.getThreadingModel().isSingleThreaded():
        add_task(hooks.end, 49)  # Nothing is drawn on this thread.
        return
    region = base.win.makeDisplayRegion()
    region.setSort(1_000_000)
    region.setCamera(NodePath(Camera("engine-plugin")))
    region.setDrawCallback(PythonCallbackObject(lambda _: hooks.end()))
    hooks.undo.callback(base.win.removeDisplayRegion, region)
    add_task(hooks.end, 51)  # A minimised window is not drawn.
    add_task(base.graphicsEngine.flipFrame, 1_000_000)


def _moderngl_config(hooks: Hooks, config: Any) -> None:
    _moderngl_window(hooks, config.wnd)


def _moderngl_window(hooks: Hooks, window: Any) -> None:
    """Not `render_func`, which is assigned again after a config's `__init__`."""
    hooks.before(window, "render", hooks.begin)
    hooks.before(window, "swap_buffers", hooks.present)


def _asyncio(hooks: Hooks, loop: Any) -> None:
    """For a program that draws no frames of its own, such as a server or a text game."""

    def tick() -> None:
        if hooks.attached:
            loop.call_later(1 / hooks.ai.fps, tick)
            hooks.present()

    loop.call_soon_threadsafe(tick)
