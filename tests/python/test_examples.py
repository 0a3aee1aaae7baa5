"""The examples as they stand, on the real models, which they download."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np


def test_chat_answers_two_turns(root: Path, tmp_path: Path) -> None:
    questions = "What is the capital of France?\nWhat is the capital of Italy?\n"
    command = [sys.executable, str(root / "examples/chat/chat.py"), "--most", "24"]
    printed = subprocess.check_output(command, input=questions, text=True, cwd=tmp_path)
    assert re.search("Paris.*Rome", printed, re.DOTALL), printed


def test_embeddings_on_a_local_ray(root: Path, tmp_path: Path) -> None:
    lines = ["A cat sleeps.", "Shares fell sharply today.", "The kitten is taking a nap."] * 30
    (tmp_path / "corpus.txt").write_text("\n".join(lines))
    command = [sys.executable, str(root / "examples/embed/embed.py"), "corpus.txt", "out.npy"]
    subprocess.run(command, check=True, cwd=tmp_path)
    vectors = np.load(tmp_path / "out.npy")
    assert vectors.shape == (90, 384)
    np.testing.assert_allclose(vectors[:3], vectors[-3:], atol=1e-4)
    cat, shares, kitten = vectors[:3]
    assert cat @ kitten > 0.5 > 0.2 > cat @ shares


def test_the_manual(root: Path, tmp_path: Path) -> None:
    (tmp_path / "examples").symlink_to(root / "examples")
    blocks = re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) >= 3
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True, cwd=tmp_path)
