from hypothesis import given
from hypothesis import strategies as st

from carmtui.analyzers.costs.instruction import Flow
from carmtui.analyzers.listing import Step
from carmtui.analyzers.loops import find_loops


def steps(text):
    """One word an instruction: . goes on, b3 may go to 3, j3 must, j is indirect, r returns."""
    flows = {".": Flow.NEXT, "b": Flow.BRANCH, "j": Flow.JUMP, "r": Flow.RETURN}
    return {
        address: Step(flows[word[0]], address + 1, int(word[1:]) if word[1:] else None)
        for address, word in enumerate(text.split())
    }


def shape(loops):
    return sorted((sorted(loop.addresses), loop.latch, shape(loop.inner)) for loop in loops)


def test_nested_loops():
    assert shape(find_loops(steps(". . . b2 b1 r"))) == [([1, 2, 3, 4], 4, [([2, 3], 3, [])])]


def test_a_jump_back_from_a_rare_path_is_no_loop():
    assert find_loops(steps("b3 . r . j1")) == []


def test_a_rare_path_belongs_to_its_loop():
    assert shape(find_loops(steps(". b4 b1 r . j2"))) == [([1, 2, 4, 5], 2, [])]


def test_a_loop_round_a_jump_table():
    assert shape(find_loops(steps(". j . j1 . b1 r"))) == [([1, 2, 3, 4, 5], 5, [])]


@given(st.lists(st.sampled_from([".", *(f"b{n}" for n in range(10))]), min_size=1, max_size=10))
def test_outer_loops_are_exactly_the_cycles(words):
    function = steps(" ".join(words))

    def reachable(start):
        seen, pending = set(), [start]
        while pending:
            _, *successors = function[pending.pop()]
            pending += (new := {each for each in successors if each in function} - seen)
            seen |= new
        return seen

    cycles = {frozenset(b for b in reachable(a) if a in reachable(b)) for a in function}
    assert {loop.addresses for loop in find_loops(function)} == cycles - {frozenset()}
