import re
from pathlib import Path

import pytest

from uxotwin import load_scene

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/training.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["data"].total_anomaly.notnull().all()


def test_the_example_scene_loads(tmp_path):
    (tmp_path / "scene.toml").write_text(blocks("docs/commands.md", "toml")[0])
    assert load_scene(tmp_path / "scene.toml").targets[0].shape.wall == 0.01
