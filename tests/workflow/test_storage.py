import os
import stat

import pytest

from uner.storage import recover_interrupted_write, write_atomically


@pytest.mark.parametrize("is_directory", [False, True])
def test_write_follows_symlink_and_keeps_mode(tmp_path, is_directory):
    def write_text(path, text):
        if is_directory:
            path.mkdir()
        (path / "file" if is_directory else path).write_text(text)

    target, link = tmp_path / "target", tmp_path / "link"
    write_text(target, "old")
    target.chmod(0o710)
    link.symlink_to(target.name)
    with write_atomically(link) as partial:
        write_text(partial, "new")
    assert (target / "file" if is_directory else target).read_text() == "new"
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o710)
    assert {*tmp_path.iterdir()} == {target, link}


def test_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader, write_atomically(pipe) as partial:
        partial.write_text("new")
        assert reader.read() == "new"
    assert pipe.is_fifo()


def test_backup_is_restored_after_kill_between_renames(tmp_path):
    (tmp_path / ".model.partial/.old").mkdir(parents=True)
    (tmp_path / ".model.partial/.old/weights").touch()
    recover_interrupted_write(tmp_path / "model")
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "weights"]
