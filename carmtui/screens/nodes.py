"""The nodes of one benchmark job, side by side."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from carmtui.cluster.slow_nodes import node_table, summary
from carmtui.model.run import Run
from carmtui.screens.look import QUIET
from carmtui.screens.text import plain, tabulated


def node_report(runs: Sequence[Run]) -> RenderableType:
    hint = "\nShares of the typical node's rates. On the roofline, o lays other nodes over it.\n"
    return Group(
        *(plain(finding, "bold") for finding in summary(runs)),
        Text(hint, QUIET),
        tabulated(node_table(runs)),
    )
