"""carmtui for notebooks and scripts: the functions that the command line calls.

Failures raise `carmtui.errors.CarmError`. `store` is a folder; by default, the command line's.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from carmtui.analyzers.options import AUTO, AnalyzeOptions
from carmtui.bench.options import BenchOptions, options_from
from carmtui.errors import InputError
from carmtui.events import Report, ignore
from carmtui.formats.export import flat_rows
from carmtui.model.run import Run
from carmtui.plot.catalogue import Kind, figures
from carmtui.plot.view import View
from carmtui.store import Store

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd

__all__ = ["Run", "View", "analyze", "figure", "load", "measure", "points", "roofs", "runs"]

Folder = Path | str | None
OptionValue = str | float | bool | Sequence[str | float]
_COMMAND_LINE_ONLY = {"dry_run", "plot", "output", "verbose"}


def measure(*, store: Folder = None, report: Report = ignore, **options: OptionValue) -> Run:
    """Measure and store roofs. `options` are those of `carmtui bench`: isa=["sse", "avx2"]."""
    from carmtui.bench.measure import measure as measure_roofs

    known = BenchOptions.__dataclass_fields__.keys() - _COMMAND_LINE_ONLY
    if unknown := options.keys() - known:
        raise InputError(
            f"Unknown option: {min(unknown)}.", f"There are: {', '.join(sorted(known))}."
        )
    checked = options_from({name: _as_typed(value) for name, value in options.items()})
    opened = _writable(store)
    run = measure_roofs(checked, report)
    opened.save(run)
    return run


def analyze(
    command: Sequence[str | Path],
    *,
    name: str | None = None,
    backend: str = AUTO,
    cache_sim: bool | str = False,
    store: Folder = None,
    report: Report = ignore,
) -> Run:
    """Run a program twice, and store its points. `cache_sim` is True, or a configuration."""
    from carmtui.cluster.dispatch import analyze as analyze_program

    options = AnalyzeOptions(
        command=(command,) if isinstance(command, str) else tuple(map(str, command)),
        app_name=name,
        backend=backend,
        cache_sim="" if cache_sim is True else cache_sim or None,
    )
    opened = _writable(store)
    run = analyze_program(options, opened, report)
    opened.save(run)
    return run


def load(run: str | None = None, *, store: Folder = None) -> Run:
    """A stored run by id, start of id or name; by default, the newest."""
    return Store(store).newest() if run is None else Store(store).load(run)


def runs(*, store: Folder = None) -> "pd.DataFrame":
    """A row for each stored run, newest first. A damaged file gives a warning."""
    import warnings

    import msgspec
    import pandas as pd

    from carmtui.runfile import Entry

    entries, damaged = Store(store).listing()
    for error in damaged:
        warnings.warn(error.cause, stacklevel=2)
    rows = [msgspec.structs.astuple(entry) for entry in entries]
    return pd.DataFrame(rows, columns=list(Entry.__struct_fields__))


def roofs(*of: Run) -> "pd.DataFrame":
    """A row for each roof, and for each size of a memory curve; `part` tells them apart."""
    return _frame(row for row in flat_rows(of) if row["part"] != "points")


def points(*of: Run) -> "pd.DataFrame":
    """A row for each point, with nested fields as `diagnosis.bound` and `cache.L1.misses`."""
    return _frame(row for row in flat_rows(of) if row["part"] == "points")


def figure(
    *of: Run, view: View | None = None, kind: Kind | None = None
) -> "matplotlib.figure.Figure":
    """The picture that `carmtui plot -o` writes."""
    from carmtui.plot.paper import draw

    if not of:
        raise InputError("Give at least one run to draw.")
    return draw(figures(of, view or View(), kind))


def _as_typed(value: OptionValue) -> str | bool:
    if isinstance(value, bool | str):
        return value
    return " ".join(map(str, value)) if isinstance(value, Sequence) else str(value)


def _writable(store: Folder) -> Store:
    opened = Store(store)
    opened.check_writable()
    return opened


def _frame(rows: Iterable[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    # Nullable columns keep a count exact where another row leaves it unknown.
    frame = pd.DataFrame(list(rows), dtype=object)
    return pd.DataFrame({name: pd.array(column.tolist()) for name, column in frame.items()})
