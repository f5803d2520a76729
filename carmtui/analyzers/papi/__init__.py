"""The `papi` back end: regions that the program marks with PAPI_hl, or else the whole program."""

from collections.abc import Sequence

from carmtui.analyzers.backend import Settings, Totals
from carmtui.analyzers.launch import Launch, Launcher, check_exit, run
from carmtui.analyzers.papi.planning import helper, plan_runs
from carmtui.analyzers.perf.events import no_counters, sve_bits
from carmtui.errors import InputError, MeasurementError
from carmtui.events import Notice, Report
from carmtui.formats import counters, papi
from carmtui.formats.source import Source, file_holds
from carmtui.model.point import Point

_MARKER_NAMES = (b"PAPI_hl_region_begin", b"papif_hl_region_begin")
_NEEDS_NO_COUNTER = "perf::TASK-CLOCK"


def check(settings: Settings) -> None:
    plan_runs(settings)


def count(launcher: Launcher, settings: Settings, report: Report) -> Totals:
    runs = plan_runs(settings)
    if len(runs) > 1:
        report(Notice(f"The events do not fit the counters together: {len(runs)} counting runs."))
    whole: dict[str, float] = {}
    recordings: list[papi.Recording] = []
    is_marked = False
    pending = list(runs)
    while pending:
        with launcher() as launch:
            if is_marked or any(file_holds(launch.executable, n) for n in _MARKER_NAMES):
                run(launch, environment=_environment(launch, pending[0]))
                recordings.append(_recording(launch))
            else:
                whole |= _count_whole(launch, settings, pending[0])
                # The markers may be in a library, or in a program that a script starts.
                if is_marked := bool(_output_files(launch)):
                    continue
        pending.pop(0)
    return _marked_totals(recordings) if recordings else _whole_totals(whole)


def _environment(launch: Launch, events: Sequence[str]) -> dict[str, str]:
    kept = {name: value for name, value in launch.environment.items() if name != "PAPI_MULTIPLEX"}
    return kept | {"PAPI_EVENTS": ",".join(events), "PAPI_OUTPUT_DIRECTORY": str(launch.scratch)}


def _output_files(launch: Launch) -> list[Source]:
    """A second process sets the first one's folder aside under a dated name."""
    return [Source(path) for path in sorted(launch.scratch.glob("papi_hl_output*/rank_*"))]


def _recording(launch: Launch) -> papi.Recording:
    sources = _output_files(launch)
    if not sources:
        raise MeasurementError(
            "PAPI wrote no counts for the program's regions.",
            "Each PAPI_hl_region_begin needs its PAPI_hl_region_end, on the same thread.",
        )
    try:
        return papi.read_recording(sources)
    except InputError as error:
        raise MeasurementError(f"PAPI's output cannot be used: {error.cause}") from error


def _count_whole(launch: Launch, settings: Settings, events: Sequence[str]) -> dict[str, float]:
    output = launch.scratch / "counts"
    ours = [helper(settings), "count", str(output), ",".join(events), str(launch.executable)]
    run(launch, [*ours, *launch.command], _environment(launch, [_NEEDS_NO_COUNTER]))
    values = dict(line.split(" ", 1) for line in output.read_text().splitlines())
    if "error" in values:
        raise no_counters("PAPI", f"PAPI says: {values['error']}")
    check_exit(launch, int(values.pop("status")))
    return {counters.event_name(event): int(value) for event, value in values.items()}


def _whole_totals(counted: counters.Counts) -> Totals:
    counts = {**counted, **counters.vector_length(sve_bits())}
    point = counters.counted(Point(scope="program", name=""), counts)
    return Totals((point,), tuple(counters.notes(counts)))


def _marked_totals(recordings: Sequence[papi.Recording]) -> Totals:
    first, *later = recordings
    for recording in later:
        if recording.tallies.keys() != first.tallies.keys():
            raise MeasurementError(
                "The program's regions differ from run to run, so their counts cannot be joined.",
                "Give each region the same name in every run.",
            )
        first.take_events(recording)
    if not counters.has_flops(first.counts):
        raise no_counters("The program's own PAPI library", "it dropped the floating-point events")
    extra = counters.vector_length(sve_bits())
    points = tuple(point for point in papi.points_of(first, extra) if point.rank is None)
    return Totals(points, tuple(papi.notes_of(first, extra)))
