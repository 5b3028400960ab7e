"""`python -m jgrads port` on files and folders."""

import os
import sys

import pytest

from jgrads.__main__ import _main

PROGRAM = b"import tensorflow as tf\n\n\ndef f():\n    return tf.Variable(1.0)\n"


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*paths):
        monkeypatch.setattr(sys, "argv", ["jgrads", "port", *map(str, paths)])
        _main()
        return capsys.readouterr()

    return run


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def read(root):
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def test_a_folder(command, tmp_path):
    copied = {
        "__init__.py": b"open('ran', 'w')\r\nfrom tensorflow_addons import inner",
        "data/table.bin": bytes(range(256)),
        "broken.py": b"import tensorflow as tf\nprint 'old'\n",
        "undeclared.py": "import tensorflow  # é\nx = 'é'\n".encode("latin-1"),
        "deep.py": b"import tensorflow\nx = 1" + b" + 1" * 100_000,
        "tour.ipynb": b"{}",
    }
    given = {**copied, "inner/model.py": PROGRAM, "__pycache__/a.pyc": b"", "env/pyvenv.cfg": b""}
    write(source := tmp_path / "tensorflow_addons", given)
    (source / "inner/model.py").chmod(0o555)
    report, progress = command(source, "new")

    result = read(tmp_path / "new")
    lines = result.pop("inner/model.py").decode().splitlines()
    assert result == copied and read(source) == given and not (tmp_path / "ran").exists()
    assert (tmp_path / "new/inner/model.py").stat().st_mode & 0o777 == 0o755
    number = lines.index("    return unported.Variable(1.0)") + 1
    assert f"new/inner/model.py:{number}: `tf.Variable`: Keep arrays" in report
    assert "new/broken.py:2: Copied as it is, since it does not parse" in report
    assert all(name in report for name in ("undeclared.py", "deep.py", "tour.ipynb", "env"))
    assert "Ported 1 Python file, and copied 1 that needed no change and 3 that did not" in report
    assert "0/5" in progress

    again, _ = command("new", "newer")
    assert f"newer/inner/model.py:{number}: " in again
    assert read(tmp_path / "newer")["inner/model.py"].decode().splitlines() == lines


@pytest.mark.parametrize(
    ("target", "written"), [("a/b.py", "a/b.py"), ("folder", "folder/tool"), ("new/", "new/tool")]
)
def test_a_file(command, tmp_path, target, written):
    write(tmp_path, {"tool": PROGRAM, "folder/other": b""})
    command("tool", target)
    assert (tmp_path / written).read_bytes().startswith(b"import jgrads as tf\n")


def test_links(command, tmp_path):
    write(tmp_path, {"old/a/model.py": PROGRAM, "outside/model.py": PROGRAM})
    for name, goal in {"loop": tmp_path / "old", "far": "../outside", "gone": "nothing"}.items():
        (tmp_path / "old" / name).symlink_to(goal)
    (tmp_path / "old/linked.py").symlink_to("../outside/model.py")
    os.mkfifo(tmp_path / "old/pipe.py")
    report, _ = command("old", "new")
    assert (tmp_path / "new/loop").resolve() == (tmp_path / "new").resolve()
    assert b"jgrads" in (tmp_path / "new/linked.py").read_bytes()
    assert (tmp_path / "outside/model.py").read_bytes() == PROGRAM
    assert all(f"old/{name}: Left out" in report for name in ("far", "gone", "pipe.py"))


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("old", "taken", "taken/z/b.py exists"),
        ("old", "blocked", "blocked/z exists"),
        ("old", "old", "never changed"),
        ("old", "old/new", "never changed"),
        ("old", "old/made/../../new", "never changed"),
        ("old", "detour", "never changed"),
        ("old/a.py", "old/a.py", "exists"),
        ("old/a.py", "old", "exists"),
        ("old/a.py", "dangling", "exists"),
        ("absent", "new", "does not exist"),
    ],
)
def test_nothing_is_written_if_anything_is_in_the_way(command, tmp_path, source, target, message):
    files = {"old/a.py": PROGRAM, "old/z/b.py": PROGRAM, "taken/z/b.py": b"", "blocked/z": b""}
    write(tmp_path, files)
    (tmp_path / "dangling").symlink_to("nothing")
    (tmp_path / "detour").mkdir()
    (tmp_path / "detour/z").symlink_to("../old")
    with pytest.raises(SystemExit, match=message):
        command(source, target)
    assert read(tmp_path) == files


def test_without_the_extra_it_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "libcst", None)
    with pytest.raises(SystemExit, match=r"pip install 'jgrads\[port\]'"):
        command("old", "new")
