"""Translations that are kept between runs."""

import pytest

from carmtui.analyzers.builtin import archive
from carmtui.analyzers.builtin.writer import Writer
from tests.analyzers.programs import build
from tests.builtin.counting import PROGRAMS, Counted


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "carmtui" / "translations"


def test_a_later_run_translates_less_and_counts_the_same(folder, tmp_path, monkeypatch):
    program = build(tmp_path, PROGRAMS / "signals.c", "-O1", "-static-pie")
    written, write = [], Writer.block
    monkeypatch.setattr(Writer, "block", lambda *given: written.append(1) or write(*given))

    def count(case):
        written.clear()
        counted = Counted(program, case)
        return (counted.output, counted.flops(), max(counted.by_offset(program)[1].values()))

    first, translated = count("retry"), len(written)
    assert count("retry") == first
    assert len(written) < translated / 10
    assert count("edit_context")[:2] == (b"100 800\n", 200)

    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\x65\x48", b"\x0f\x0b"))
    assert count("retry") == first


def test_a_rebuilt_program_gets_no_old_translation(folder, tmp_path):
    for flops in (111, 222):
        program = build(tmp_path, f"int main(void) {{ ADD({flops}); }}", "-static-pie")
        assert Counted(program).flops() == flops


def test_the_folder_is_bounded_and_need_not_be_writable(folder, monkeypatch):
    monkeypatch.setattr(archive, "_MAX_BYTES", 1)
    Counted("true")
    assert not list(folder.iterdir())
    folder.rmdir()
    folder.touch()
    assert Counted("echo", "fine").output == b"fine\n"
