"""The files that `carmtui bench` writes outside the store: assembly, SVG and CSV."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from carmtui.bench.options import BenchOptions
from carmtui.cli.common import print_json, print_wrapped
from carmtui.errors import InputError
from carmtui.events import Notice, Report
from carmtui.files import check_output, writing
from carmtui.model.display import plural
from carmtui.model.roofline import by_setting
from carmtui.model.run import Run

if TYPE_CHECKING:
    from carmtui.plot.figure import Figure

_DEFAULT_FOLDER = "carm_results"


def prepare_folder(options: BenchOptions) -> Path:
    """Before measuring, so that no result is lost to a folder that cannot take it."""
    folder = Path(options.output or _DEFAULT_FOLDER)
    if options.output or options.plot or options.dry_run:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
        if not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write in {folder}.", "Choose another with --output.")
    return folder


def write_results(run: Run, options: BenchOptions, report: Report) -> None:
    name = re.sub(r"[^\w-]+", "_", run.name, flags=re.ASCII)[:80].lstrip("-")
    stem = prepare_folder(options) / f"{name}_{run.id}"
    if options.plot:
        from carmtui.plot import paper

        for title, figures in _plots(run):
            paper.save(figures, Path(f"{stem}_{title}.svg"))
            report(Notice(f"Wrote {stem}_{title}.svg."))
    if options.output:
        from carmtui.formats.export import export

        layout = "applications" if run.points else "memory_curve" if run.curve else "roofline"
        export([run], "carm-csv", Path(f"{stem}_{layout}.csv"))
        report(Notice(f"Wrote {stem}_{layout}.csv."))


def _plots(run: Run) -> Iterator[tuple[str, list["Figure"]]]:
    """As in the CARM Tool, each ISA, precision and thread count has a roofline of its own."""
    from carmtui.plot import catalogue
    from carmtui.plot.view import View

    for setting in by_setting(run.roofs):
        title = "_".join(map(str, filter(None, ("roofline", *setting))))
        yield title, catalogue.figures([run], View(**setting._asdict()), "roofline")
    for kind in catalogue.suitable_kinds([run]):
        if kind != "roofline":
            yield kind, catalogue.figures([run], View(), kind)


def write_assembly(options: BenchOptions, force: bool, as_json: bool) -> None:
    from carmtui.bench.preview import preview

    plan = preview(options)
    folder = prepare_folder(options)
    kernels = {folder / f"{kernel.spec.name}.s": kernel for kernel in plan.kernels}
    for path in kernels:
        check_output(path, force)
    for path, kernel in kernels.items():
        with writing(path, force) as stream:
            stream.write(kernel.assembly.encode())
    if as_json:
        counts = [
            {"file": str(path), "flops": k.flops, "bytes": k.bytes} for path, k in kernels.items()
        ]
        print_json({"kernels": counts, "plan": plan.lines, "notes": plan.notes})
    elif options.verbose:
        for line in (*plan.lines, *(f"Note: {note}" for note in plan.notes)):
            print_wrapped(line)
        print_wrapped(f"Wrote the assembly of {plural(len(kernels), 'kernel')} to {folder}.")
