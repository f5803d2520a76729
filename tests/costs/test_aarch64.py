import pytest

from carmtui.analyzers.costs.aarch64 import decode
from carmtui.analyzers.costs.instruction import Flow
from tests import cross

HEADER = ".arch armv9-a+sve2+bf16+f32mm+fp16+fp16fml+lse+sme+memtag\n"

FREE = [
    "fcmp d0, d1",
    "fmov d0, x1",
    "scvtf d0, x1",
    "fneg v0.2d, v1.2d",
    "fabs d0, d1",
    "mla v0.4s, v1.4s, v2.4s",
    "prfm pldl1keep, [x0]",
    "dc civac, x0",
    "setffr",
    "setf8 w0",
    "prfd pldl1keep, p0, [x0]",
    "cpy z0.d, p0/m, x1",
    "whilelo p0.d, x0, x1",
]
# Instruction -> (FLOPs, bytes loaded, bytes stored) and the kind of its FLOPs
FIXED = {
    "fadd d0, d1, d2": (1, 0, 0, "dp armscalar add"),
    "fnmsub s0, s1, s2, s3": (2, 0, 0, "sp armscalar fma"),
    "fsqrt h0, h1": (1, 0, 0, "hp armscalar div"),
    "fmul d0, d1, v2.d[1]": (1, 0, 0, "dp armscalar mul"),
    "fmla v0.2d, v1.2d, v2.d[0]": (4, 0, 0, "dp neon fma"),
    "fmul v0.2s, v1.2s, v2.2s": (2, 0, 0, "sp neon mul"),
    "faddp d0, v1.2d": (1, 0, 0, "dp neon add"),
    "faddp v0.4s, v1.4s, v2.4s": (4, 0, 0, "sp neon add"),
    "fmaxnmv s0, v1.4s": (3, 0, 0, "sp neon other"),
    "fcmla v0.2d, v1.2d, v2.2d, #90": (4, 0, 0, "dp neon fma"),
    "fmlal v0.4s, v1.4h, v2.4h": (8, 0, 0, "sp neon fma"),
    "bfdot v0.4s, v1.8h, v2.8h": (16, 0, 0, "bf16 neon fma"),
    "bfmmla v0.4s, v1.8h, v2.8h": (32, 0, 0, "bf16 neon fma"),
    **dict.fromkeys(FREE, (0, 0, 0, None)),
    "ldr q0, [x0, x1]": (0, 16, 0, None),
    "ldr x0, .": (0, 8, 0, None),
    "ldrsw x0, [x1], #4": (0, 4, 0, None),
    "ldursh x0, [x1, #-2]": (0, 2, 0, None),
    "ldapr w0, [x1]": (0, 4, 0, None),
    "ldarb w0, [x1]": (0, 1, 0, None),
    "strb wzr, [x1]": (0, 0, 1, None),
    "stlr x0, [x1]": (0, 0, 8, None),
    "stlxr w0, x1, [x2]": (0, 0, 8, None),
    "stp x29, x30, [sp, #-16]!": (0, 0, 16, None),
    "ldnp q0, q1, [x0]": (0, 32, 0, None),
    "ldpsw x0, x1, [x2]": (0, 8, 0, None),
    "stxp w0, x1, x2, [x3]": (0, 0, 16, None),
    "ldaddal w0, w1, [x2]": (0, 4, 4, None),
    "staddlh w0, [x2]": (0, 2, 2, None),
    "caspal x0, x1, x2, x3, [x4]": (0, 16, 16, None),
    "swpb w0, w1, [x2]": (0, 1, 1, None),
    "ld1 {v0.2d-v3.2d}, [x0], #64": (0, 64, 0, None),
    "st3 {v0.8b-v2.8b}, [x0]": (0, 0, 24, None),
    "ld2 {v0.s, v1.s}[1], [x0]": (0, 8, 0, None),
    "ld1r {v0.4s}, [x0]": (0, 4, 0, None),
    "ld1rd {z0.d}, p1/z, [x0]": (0, 8, 0, None),
    "ld1rsw {z0.d}, p1/z, [x0]": (0, 4, 0, None),
    "ld1rqw {z0.s}, p1/z, [x0]": (0, 16, 0, None),
}
# The same for each active lane, or without a predicate for each 128 bits
PER_ELEMENT = {
    "fmla z0.d, p0/m, z1.d, z2.d": (2, 0, 0, "dp sve fma"),
    "fsubr z0.s, p3/m, z0.s, #0.5": (1, 0, 0, "sp sve add"),
    "fadda d0, p0, d0, z1.d": (1, 0, 0, "dp sve add"),
    "fmul z0.s, z1.s, z2.s": (4, 0, 0, "sp sve mul"),
    "fmla z0.d, z1.d, z2.d[1]": (4, 0, 0, "dp sve fma"),
    "bfdot z0.s, z1.h, z2.h": (16, 0, 0, "bf16 sve fma"),
    "fmmla z0.s, z1.s, z2.s": (16, 0, 0, "sp sve fma"),
    "ld1d {z0.d}, p1/z, [x0, z1.d, lsl #3]": (0, 8, 0, None),
    "ld1sw {z0.d}, p1/z, [x0]": (0, 4, 0, None),
    "ldff1b {z0.b}, p0/z, [x0]": (0, 1, 0, None),
    "ld3d {z0.d-z2.d}, p1/z, [x0]": (0, 24, 0, None),
    "stnt1w {z0.s}, p2, [x0]": (0, 0, 4, None),
    "ldr z0, [x0]": (0, 16, 0, None),
    "str p0, [x0]": (0, 0, 2, None),
    "dc zva, x0": (0, 0, 4, None),
}


def decoded(lines):
    return decode(cross.assemble(cross.binutils("aarch64"), HEADER + "\n".join(lines)))


@pytest.mark.parametrize(("table", "part"), [(FIXED, "fixed"), (PER_ELEMENT, "per_element")])
def test_costs(table, part):
    costs = dict(zip(table, (each.cost for each in decoded(table)), strict=True))
    found = {
        text: (*getattr(cost, part), cost.kind and " ".join(cost.kind))
        for text, cost in costs.items()
    }
    assert found == table
    assert not any(cost.unclassified for cost in costs.values())
    assert all((cost.per_element is None) == (part == "fixed") for cost in costs.values())


def test_what_has_no_known_cost_is_named():
    lines = ["fmopa za0.s, p0/m, p1/m, z0.s, z1.s", "stzg x0, [x1]", "ldg x0, [x1]"]
    names = [each.cost.unclassified for each in decoded([*lines, ".inst 0xffffffff"])]
    assert names == ["fmopa", "stzg", "ldg", "0xffffffff"]


def test_flow():
    lines = [
        "0: yield",
        "b.ne 0b",
        "tbz w0, #3, 1f",
        "bl 0b",
        "1: blr x1",
        "b 1b",
        "br x2",
        "retaa",
    ]
    instructions = decoded(lines)
    assert instructions[0].cost.waits
    assert [(each.flow, each.target) for each in instructions] == [
        (Flow.NEXT, None),
        (Flow.BRANCH, 0),
        (Flow.BRANCH, 16),
        (Flow.CALL, 0),
        (Flow.CALL, None),
        (Flow.JUMP, 16),
        (Flow.JUMP, None),
        (Flow.RETURN, None),
    ]
