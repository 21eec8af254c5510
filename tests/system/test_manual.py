"""The pages whose code needs real models. tests/unit/test_manual.py runs the others."""

import os

import pytest
from manual_page import NEED_MODELS
from support import HELPERS, python


@pytest.mark.parametrize("page", NEED_MODELS, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, room, tmp_path):
    done = python(HELPERS / "manual_page.py", page, cwd=tmp_path, env={**os.environ, "SDL_VIDEODRIVER": "dummy"})
    assert done.returncode == 0, done.stderr
