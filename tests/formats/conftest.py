import pytest

from carmtui.events import ignore
from carmtui.formats.importer import import_paths


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def runs_of(store):
    def runs_of(*paths, **hints):
        imported = import_paths(paths, store, ignore, **hints)
        assert not imported.refused, imported.refused
        return imported.runs

    return runs_of


@pytest.fixture
def run_of(runs_of):
    def run_of(*paths, **hints):
        (run,) = runs_of(*paths, **hints)
        return run

    return run_of


@pytest.fixture
def refusal_of(store):
    """The message, once it is sure that it names a file and that nothing was stored."""

    def refusal_of(*paths, **hints):
        imported = import_paths(paths, store, ignore, **hints)
        assert not imported.runs
        assert not store.listing().entries
        message = "\n".join(map(str, imported.refused))
        assert any(path.name in message for path in paths)
        return message

    return refusal_of
