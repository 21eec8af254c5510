"""Runs before a frozen game's script, and in its namespace. For the game itself it imports nothing."""


def _engine_plugin_hook() -> None:
    import sys

    flag = vars(sys)["engine_plugin_child_flag"] = "--engine-plugin-child"
    if len(sys.argv) == 3 and sys.argv[1] == flag:
        from engine_plugin.system.frozen import run_child

        run_child(sys.argv[2])


_engine_plugin_hook()
del _engine_plugin_hook
