import os
from contextlib import contextmanager

import pytest

from mace_causal import RecourseError
from mace_causal.files.checkpoint.output import Output

ITEMS = [f"item {number}\n".encode() * (1 + number % 2) for number in range(5)]
WHOLE = b"head\n" + b"".join(ITEMS)


def shout(source, target):
    target.write_bytes(source.read_bytes().upper())


def run(path, stop=None, fingerprint=None, items=ITEMS, **flags):
    """Returns how many items were there already."""
    with Output(path, fingerprint or {"the seed": "1"}, header=b"head\n", **flags) as output:
        found = output.done
        for item in items[found:stop]:
            output.write(item, "fine")
        if stop is None:
            output.finish()
            assert output.tally == {"fine": len(items)}
    return found


@contextmanager
def room_for(size):
    """Writes past this size fail part-way, as they do on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("mace_causal.files.checkpoint.output._SECONDS_BETWEEN_MARKS", -1)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    return tmp_path / "out"


def test_a_run_cut_at_any_byte_of_either_file_resumes_to_the_same_output(path):
    run(path)
    checkpoint = path.with_name("out.checkpoint")
    log = checkpoint.read_bytes()
    states = [(WHOLE, log[:cut]) for cut in range(log.index(b"\n") + 1, len(log))]
    states += [(WHOLE[:cut], log) for cut in range(len(b"head\n" + ITEMS[0]), len(WHOLE))]
    states += [(b"", log[:cut]) for cut in (0, 9, len(log))]
    found = set()
    for output, saved in states:
        path.write_bytes(output)
        checkpoint.write_bytes(saved)
        found.add(run(path, resume=True))
        assert path.read_bytes() == WHOLE
        assert checkpoint.read_bytes() == log
    assert found == {0, 1, 2, 3, 4, 5}


def test_a_converted_output_appears_only_when_it_is_whole(path):
    run(path, stop=2, convert=shout)
    assert not path.exists()
    with pytest.raises(RecourseError, match="--resume"):
        run(path, convert=shout)
    assert run(path, resume=True, convert=shout) == 2
    assert run(path, resume=True, convert=shout) == 5
    assert path.read_bytes() == WHOLE.upper()
    assert sorted(file.name for file in path.parent.iterdir()) == ["out", "out.checkpoint"]


@pytest.mark.parametrize("convert", [None, lambda s, t: t.write_bytes(s.read_bytes() * 2)])
@pytest.mark.parametrize("width", [1, 100])
@pytest.mark.parametrize("room", [20, 300, 2000, 6000])
def test_a_full_disk_leaves_a_run_that_can_be_resumed(path, room, width, convert):
    items = [item * width for item in ITEMS] * (2 if width > 1 else 30)
    with pytest.raises(RecourseError, match=r"Cannot write .*out: .*--resume"), room_for(room):
        run(path, items=items, convert=convert)
    run(path, items=items, convert=convert, resume=True)
    assert path.read_bytes() == (b"head\n" + b"".join(items)) * (2 if convert else 1)


def test_a_disk_that_fills_while_converting_loses_nothing(path):
    def bloat(source, target):
        target.write_bytes(source.read_bytes() * 100)

    with pytest.raises(RecourseError, match="Cannot write"), room_for(2000):
        run(path, convert=bloat)
    assert run(path, convert=bloat, resume=True) == 5
    assert path.read_bytes() == WHOLE * 100


@pytest.mark.parametrize("flags", [{}, {"resume": True}])
def test_a_file_of_the_users_is_left_alone(path, flags):
    path.write_text("mine")
    with pytest.raises(RecourseError, match="--overwrite"):
        run(path, **flags)
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("out", "mine")]
    run(path, overwrite=True)
    assert path.read_bytes() == WHOLE


@pytest.mark.parametrize("edited", [WHOLE.replace(b"1", b"7"), WHOLE + b"a note", b"x"])
def test_an_edited_output_is_not_resumed(path, edited):
    run(path)
    path.write_bytes(edited)
    with pytest.raises(RecourseError, match="not as the run left it"):
        run(path, resume=True)
    assert path.read_bytes() == edited


def test_resuming_names_what_changed(path):
    run(path, stop=2)
    with pytest.raises(RecourseError, match="the seed changed"):
        run(path, fingerprint={"the seed": "2"}, resume=True)
    assert run(path, resume=True) == 2


@pytest.mark.parametrize(
    ("old", "new", "said"), [('"format": 1', '"format": 2', "format 2"), ("{", "", "damaged")]
)
def test_a_checkpoint_that_cannot_be_read_is_refused(path, old, new, said):
    run(path, stop=2)
    checkpoint = path.with_name("out.checkpoint")
    checkpoint.write_text(checkpoint.read_text().replace(old, new))
    with pytest.raises(RecourseError, match=said):
        run(path, resume=True)


def test_an_input_is_never_the_output_under_any_name(path):
    source = path.with_name("rows")
    source.write_text("mine")
    path.symlink_to(source)
    with pytest.raises(RecourseError, match="is an input"):
        run(path, inputs=[source], overwrite=True)
    assert source.read_text() == "mine"


@pytest.mark.parametrize("flags", [{}, {"resume": True}, {"overwrite": True}])
def test_a_second_run_is_turned_away(path, flags):
    with Output(path, {}) as first:
        first.write(b"one\n", "fine")
        with pytest.raises(RecourseError, match="Another run"):
            run(path, **flags)
        first.write(b"two\n", "fine")
    assert path.read_bytes() == b"one\ntwo\n"
