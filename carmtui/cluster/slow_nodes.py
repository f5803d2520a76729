"""Finding the slow nodes in a benchmark over several."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from statistics import median, median_high

from msgspec.structs import replace

from carmtui.model.display import UNKNOWN, percent
from carmtui.model.roof import Roof
from carmtui.model.run import Run
from carmtui.tables import Table

SLOW_BELOW = 0.9  # of the typical node; healthy nodes of one model differ by a few per cent

Shares = dict[str, float]  # level or operation -> share of the typical node's rate


def mark_slow_nodes(runs: Mapping[str, Run]) -> list[Run]:
    """Each node's run, named for its node, with a note if it is slow.

    Slow nodes come first and are dated first, so that the newest run is a healthy node's.
    """
    findings = dict(zip(runs, map(_shortfall, _shares(list(runs.values()))), strict=True))
    now = datetime.now(timezone.utc)
    marked: list[Run] = []
    for node in sorted(runs, key=lambda node: (not findings[node], node)):
        run, finding = runs[node], findings[node]
        marked.append(
            replace(
                run,
                name=f"{run.name} ({node})",
                created=now + timedelta(microseconds=len(marked)),
                conditions=run.conditions | {"node": node, "slow_node": finding},
                notes=(*run.notes, _sentence(node, finding)) if finding else run.notes,
            )
        )
    return marked


def summary(runs: Sequence[Run]) -> list[str]:
    slow = [(run.conditions["node"], run.conditions["slow_node"]) for run in runs]
    sentences = [_sentence(str(node), str(finding)) for node, finding in slow if finding]
    return sentences or [f"No node is below {percent(SLOW_BELOW)} of the typical node's rates."]


def node_table(runs: Sequence[Run]) -> Table:
    """Each node's roofs as a share of the typical node's."""
    shares = _shares(runs)
    labels = list(dict.fromkeys(label for node in shares for label in node))
    rows = [
        [
            str(run.conditions["node"]),
            run.id,
            *(percent(node.get(label)) for label in labels),
            "slow" if run.conditions["slow_node"] else UNKNOWN,
        ]
        for run, node in zip(runs, shares, strict=True)
    ]
    return Table(
        ["Node", "Run", *labels, "Note"], rows, [False, *[True] * (len(labels) + 1), False]
    )


def _shares(runs: Sequence[Run]) -> list[Shares]:
    """A share is the median over its kernels, so one disturbed kernel makes no node slow."""
    rates = defaultdict(list)
    for run in runs:
        for roof in run.roofs:
            rates[_peers(run, roof)].append(roof.rate)
    typical = {peers: median_high(values) for peers, values in rates.items()}
    shares = []
    for run in runs:
        by_label = defaultdict(list)
        for roof in run.roofs:
            by_label[roof.label].append(roof.rate / typical[_peers(run, roof)])
        shares.append({label: median(values) for label, values in by_label.items()})
    return shares


def _peers(run: Run, roof: Roof) -> Hashable:
    """A node with another CPU is different, not slow."""
    kernel = (roof.label, roof.isa, roof.precision, roof.threads, roof.mix, roof.core_kind)
    return run.machine.cpu_model, kernel


def _shortfall(shares: Shares) -> str | None:
    low = [f"{label} {percent(share)}" for label, share in shares.items() if share < SLOW_BELOW]
    return ", ".join(low) or None


def _sentence(node: str, shortfall: str) -> str:
    return f"Node {node} is slow. Of the typical node's rates it reaches: {shortfall}."
