import asyncio
import os
import pathlib

import pytest

from slipway.errors import SlipwayError
from slipway.provider.resources.local_file import LocalFile, LocalFileSpec, LocalFileState

FILE, STATE = LocalFile(), LocalFileState()
SECRET = LocalFileSpec(path="out/a", content="é\r\n", private=True)
MARK = LocalFileSpec(path="out/mark", content="mine", if_taken="Choose another folder.")


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def do(step, spec, *more):
    return asyncio.run(getattr(FILE, step)(None, spec, *([] if step == "create" else [STATE]), *more))


def edited(spec, **changes):
    return spec.model_copy(update=changes)


@pytest.mark.parametrize("mask", [0o000, 0o077])
def test_modes_do_not_depend_on_the_umask_or_on_an_earlier_file(mask):
    before = os.umask(mask)
    try:
        for private, mode in [(False, 0o644), (True, 0o600), (False, 0o644)]:
            do("create", edited(SECRET, private=private))
            assert (SECRET.place.stat().st_mode & 0o777, SECRET.place.read_bytes()) == (mode, b"\xc3\xa9\r\n")
        assert SECRET.place.parent.stat().st_mode & 0o022 == 0
    finally:
        os.umask(before)


def test_a_write_that_fails_leaves_the_old_file_whole_and_no_draft(monkeypatch):
    do("create", SECRET)

    def full(descriptor):
        assert os.fstat(descriptor).st_mode & 0o777 == 0o600
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SlipwayError, match="Cannot write out/a: No space left on device"):
        do("update", edited(SECRET, content="new"), SECRET)
    assert do("read", SECRET).drift is None
    assert list(SECRET.place.parent.iterdir()) == [SECRET.place]


@pytest.mark.parametrize(
    ("harm", "drift"),
    [
        (pathlib.Path.unlink, "missing"),
        (lambda path: path.write_bytes(b"\xff"), "edited"),
        (lambda path: path.chmod(0o644), "mode 0644"),
    ],
)
def test_refresh_finds_harm_and_the_next_update_undoes_it(harm, drift):
    do("create", SECRET)
    harm(SECRET.place)
    state, inputs = do("read", SECRET), SECRET.model_dump()
    assert state.drift == drift
    assert [change.path for change in FILE.diff(None, state.model_dump(), inputs, inputs)] == [("drift",)]
    assert do("update", SECRET, SECRET).drift is None
    assert do("read", SECRET).drift is None


def test_a_file_moves_and_goes_but_is_not_lost_to_another_spelling_of_its_path():
    do("create", SECRET)
    do("update", same := edited(SECRET, path="./out/../out/a"), SECRET)
    assert SECRET.place.exists()
    do("update", moved := edited(SECRET, path="other/a"), same)
    assert sorted(map(str, pathlib.Path().rglob("*"))) == ["other", "other/a"]
    pathlib.Path("other/users").touch()
    for _ in range(2):
        do("delete", moved)
    assert sorted(map(str, pathlib.Path().rglob("*"))) == ["other", "other/users"]


def test_a_file_that_marks_a_folder_is_never_taken_from_another():
    do("create", MARK)
    do("create", MARK)  # after an interrupted run
    theirs = edited(MARK, content="theirs")
    for attempt in (
        lambda: FILE.check(None, {}, theirs.model_dump()),
        lambda: do("create", theirs),
        lambda: do("update", theirs, theirs),
    ):
        with pytest.raises(SlipwayError, match="out/mark exists, and this stack did not write it.\nChoose another"):
            attempt()
    do("delete", theirs)
    assert MARK.place.read_text() == "mine"
    do("update", edited(MARK, content="renamed"), MARK)
    assert MARK.place.read_text() == "renamed"
