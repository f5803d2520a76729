"""The loops of a function, found in the instructions that ran."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from carmtui.analyzers.costs.instruction import Flow
from carmtui.analyzers.listing import Step

_DEEPEST = 12  # an interpreter's tangle of jumps would otherwise nest by the hundred
Graph = dict[int, list[int]]


class Loop(NamedTuple):
    addresses: frozenset[int]  # of its instructions, the inner loops' included
    latch: int  # the last jump back to its beginning, which has the line of the `for`
    inner: list["Loop"]


def find_loops(steps: Mapping[int, Step]) -> list[Loop]:
    """The outermost loops.

    A loop is a set of instructions that can all reach each other. Cutting the jumps back to where
    it is entered leaves its inner loops. A backward jump alone proves nothing: compilers move
    rare paths out of line, and jump back from them.
    """
    return _loops(_graph(steps), _DEEPEST)


def innermost(loops: list[Loop], address: int) -> Loop | None:
    for loop in loops:
        if address in loop.addresses:
            return innermost(loop.inner, address) or loop
    return None


def _graph(steps: Mapping[int, Step]) -> Graph:
    graph: Graph = {}
    for address, (flow, following, target) in steps.items():
        successors = [] if flow in (Flow.JUMP, Flow.RETURN) else [following]
        if flow in (Flow.JUMP, Flow.BRANCH) and target is not None:
            successors.append(target)
        graph[address] = [each for each in successors if each in steps]
    # What ran without a way to get there was reached through a jump table.
    reached = {each for successors in graph.values() for each in successors}
    cases = sorted(graph.keys() - reached - {min(graph)})
    for address, step in steps.items():
        if step.flow is Flow.JUMP and step.target is None:
            graph[address] = cases
    return graph


def _loops(graph: Graph, depth: int) -> list[Loop]:
    cycles = [each for each in _components(graph) if len(each) > 1 or min(each) in graph[min(each)]]
    owners = {address: cycle for cycle in cycles for address in cycle}
    entered = {
        target
        for address, successors in graph.items()
        for target in successors
        if owners.get(target) is not owners.get(address)
    }
    loops = []
    for cycle in cycles:
        top = min(cycle)
        entries = cycle & entered or {top}
        # The jump that closes it goes backwards, though not always to where it is entered.
        closers = [each for each in cycle if top in graph[each]]
        rest = cycle - entries
        body = {address: [each for each in graph[address] if each in rest] for address in cycle}
        loops.append(Loop(cycle, max(closers), _loops(body, depth - 1) if depth else []))
    return loops


def _components(graph: Graph) -> Iterator[frozenset[int]]:
    """The strongly connected components, by Tarjan's method, without recursion."""
    order: dict[int, int] = {}
    lowest: dict[int, int] = {}  # of the nodes that are on the stack
    stack: list[int] = []
    for root in graph:
        path = [] if root in order else [(root, iter(graph[root]))]
        while path:
            node, successors = path[-1]
            if node not in order:
                order[node] = lowest[node] = len(order)
                stack.append(node)
            unseen = next((each for each in successors if each not in order), None)
            if unseen is not None:
                path.append((unseen, iter(graph[unseen])))
                continue
            path.pop()
            lowest[node] = min(lowest[each] for each in (node, *graph[node]) if each in lowest)
            if lowest[node] == order[node]:
                component = []
                while node in lowest:
                    component.append(stack.pop())
                    del lowest[component[-1]]
                yield frozenset(component)
