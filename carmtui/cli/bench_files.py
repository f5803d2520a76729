"""The files that `carmtui bench` writes outside the store: assembly, SVG and CSV."""

import os
import re
from pathlib import Path

from carmtui.bench.options import BenchOptions
from carmtui.cli.common import print_json, print_wrapped
from carmtui.errors import InputError
from carmtui.events import Notice, Report
from carmtui.files import check_output, writing
from carmtui.model.display import plural
from carmtui.model.run import Run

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
    test = "memory_curve" if run.curve else options.test
    stem = prepare_folder(options) / f"{name}_{run.id}_{test}"
    if options.plot:
        from carmtui.plot import catalogue, paper
        from carmtui.plot.view import View

        paper.save(catalogue.every_figure([run], View()), stem.with_suffix(".svg"))
        report(Notice(f"Wrote {stem}.svg."))
    if options.output:
        from carmtui.formats.export import export

        export([run], "carm-csv", stem.with_suffix(".csv"))
        report(Notice(f"Wrote {stem}.csv."))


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
