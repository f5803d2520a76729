"""Storing what a benchmark job measured but did not store itself."""

from pathlib import Path

from msgspec.structs import replace

from carmtui.cluster.folder import JobFolder
from carmtui.cluster.slow_nodes import mark_slow_nodes, summary
from carmtui.cluster.tail import EventTail
from carmtui.events import Notice, RoofMeasured, RunStarted, RunStored
from carmtui.model.run import Run
from carmtui.store import Store


def keep_finished_work(folder: JobFolder) -> None:
    """Runs keep their ids, so it does no harm when two who watch the job both do this."""
    nodes = {
        events.stem: run
        for events in sorted(folder.nodes.glob("*.jsonl"))
        if (run := _recover(events, Store(folder.nodes)))
    }
    store = Store(folder.store)
    if nodes:
        runs = mark_slow_nodes(nodes)
    else:
        run = _recover(folder.events, store)
        runs = [run] if run else []
    for run in runs:
        if run.id not in store:
            store.save(run)
    for run in runs:
        folder.report(RunStored(run.id))
    for finding in summary(runs) if nodes else ():
        folder.report(Notice(finding))


def _recover(events_path: Path, store: Store) -> Run | None:
    events = EventTail(events_path).read()
    started = next((event.run for event in events if isinstance(event, RunStarted)), None)
    if started is None:
        return None
    if started.id in store:
        return store.load(started.id)
    roofs = tuple(event.roof for event in events if isinstance(event, RoofMeasured))
    note = "The job was killed. These are the roofs that it had finished."
    return replace(started, roofs=roofs, complete=False, notes=(note,)) if roofs else None
