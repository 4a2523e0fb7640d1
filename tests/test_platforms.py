"""Traps of platforms that the tests seldom run on."""

from pathlib import Path

import scoreprior as sp


def test_no_pooling_uses_ceil_mode_which_apple_gpus_get_wrong_before_torch_2_9():
    sources = {path: path.read_text("utf-8") for path in Path(sp.__file__).parent.rglob("*.py")}
    assert any("avg_pool2d" in text for text in sources.values())
    assert [path for path, text in sources.items() if "ceil_mode" in text] == []
