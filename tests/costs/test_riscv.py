import pytest

from carmtui.analyzers.costs.instruction import Flow
from carmtui.analyzers.costs.riscv import decode, with_vector_type
from tests import cross

HEADER = ".option arch, rv64gcv_zba_zbb_zfh_zicboz_zihintpause\n.option norelax\n"

FREE = [
    "flt.d a0, f0, f1",
    "fmv.d f0, f1",
    "fcvt.d.l f0, a0",
    "sh1add a0, a1, a2",
    "c.mv a0, a1",
    "c.addi4spn a0, sp, 8",
    "c.slli a0, 1",
    "fence",
    "ecall",
    "vadd.vv v0, v1, v2",
    "vmflt.vv v0, v1, v2",
    "vfmv.v.f v0, f0",
    "vfclass.v v0, v1",
    "vfcvt.f.x.v v0, v1",
]
# Instruction -> (FLOPs, bytes loaded, bytes stored) and the kind of its FLOPs
FIXED = {
    "fsub.d f0, f1, f2": (1, 0, 0, "dp riscvscalar add"),
    "fnmadd.s f0, f1, f2, f3": (2, 0, 0, "sp riscvscalar fma"),
    "fsqrt.d f0, f1": (1, 0, 0, "dp riscvscalar div"),
    "fmul.h f0, f1, f2": (1, 0, 0, "hp riscvscalar mul"),
    "fmax.s f0, f1, f2": (1, 0, 0, "sp riscvscalar other"),
    **dict.fromkeys(FREE, (0, 0, 0, None)),
    "lbu a0, 0(t0)": (0, 1, 0, None),
    "lwu a0, 0(t0)": (0, 4, 0, None),
    "sh a0, 0(t0)": (0, 0, 2, None),
    "fld f0, 0(t0)": (0, 8, 0, None),
    "fsw f0, 0(t0)": (0, 0, 4, None),
    "c.lw a0, 0(a1)": (0, 4, 0, None),
    "c.fld fa0, 0(a1)": (0, 8, 0, None),
    "c.ldsp a0, 0(sp)": (0, 8, 0, None),
    "c.swsp a0, 0(sp)": (0, 0, 4, None),
    "c.fsdsp f0, 0(sp)": (0, 0, 8, None),
    "c.sd a0, 0(a1)": (0, 0, 8, None),
    "lr.w a0, (a1)": (0, 4, 0, None),
    "sc.d a0, a2, (a1)": (0, 0, 8, None),
    "amoadd.d a0, a2, (a1)": (0, 8, 8, None),
}
# The same for each element, with 32-bit elements
PER_ELEMENT = {
    "vfmacc.vf v1, f0, v2": (2, 0, 0, "sp rvv1.0 fma"),
    "vfrsub.vf v1, v2, f0, v0.t": (1, 0, 0, "sp rvv1.0 add"),
    "vfredosum.vs v1, v2, v3": (1, 0, 0, "sp rvv1.0 add"),
    "vfrdiv.vf v1, v2, f0": (1, 0, 0, "sp rvv1.0 div"),
    "vfsqrt.v v1, v2": (1, 0, 0, "sp rvv1.0 div"),
    "vfrec7.v v1, v2": (1, 0, 0, "sp rvv1.0 other"),
    "vfwmul.vv v2, v4, v5": (1, 0, 0, "dp rvv1.0 mul"),
    "vfwnmsac.vv v2, v4, v5": (2, 0, 0, "dp rvv1.0 fma"),
    "vle64.v v2, (a0)": (0, 8, 0, None),
    "vle8ff.v v2, (a0)": (0, 1, 0, None),
    "vsse16.v v2, (a0), s0": (0, 0, 2, None),
    "vluxei64.v v1, (a0), v8": (0, 4, 0, None),
    "vlseg3e32.v v1, (a0)": (0, 12, 0, None),
    "vl4re64.v v4, (a0)": (0, 4, 0, None),
    "vsm.v v0, (a0)": (0, 0, 1, None),
}
WORDS_32, WORDS_64 = 0b010_000, 0b011_000


def assembled(lines):
    """The assembler may pad the end."""
    return cross.assemble(cross.binutils("riscv64"), HEADER + "\n".join(lines))


@pytest.mark.parametrize(("table", "part"), [(FIXED, "fixed"), (PER_ELEMENT, "per_element")])
def test_costs(table, part):
    instructions = decode(with_vector_type(assembled(table), WORDS_32))
    costs = dict(zip(table, (each.cost for each in instructions), strict=False))
    found = {
        text: (*getattr(cost, part), cost.kind and " ".join(cost.kind))
        for text, cost in costs.items()
    }
    assert found == table
    assert not any(cost.unclassified for cost in costs.values())


def test_precision_follows_the_vector_type():
    add = "vfadd.vv v1, v2, v3"
    settings = [
        "vsetvli t0, a0, e32, m2, ta, ma",
        "vsetivli t0, 4, e64, m1, ta, ma",
        "vsetvl t0, a0, a1",
    ]
    code = assembled([add, *(line for setting in settings for line in (setting, add))])

    def precisions(code):
        return [each.cost.unclassified or each.cost.kind.precision for each in decode(code)[:7:2]]

    assert precisions(with_vector_type(code, WORDS_64)) == ["dp", "sp", "dp", "0x022190d7"]
    assert precisions(code)[0] == "0x022190d7"


def test_what_has_no_known_cost_is_named():
    instructions = decode(
        assembled(["cbo.zero (a0)", ".insn r CUSTOM_0, 0, 0, a0, a0, a0", "pause"])
    )
    assert [each.cost.unclassified for each in instructions[:2]] == ["cbo.zero", "0x00a5050b"]
    assert instructions[2].cost.waits


@pytest.mark.parametrize(
    ("jump", "flow", "reach"),
    [
        ("bltu t0, t1,", Flow.BRANCH, 12),
        ("c.bnez a0,", Flow.BRANCH, 8),
        ("c.j", Flow.JUMP, 11),
        ("jal ra,", Flow.CALL, 20),
    ],
)
def test_every_bit_of_a_distance(jump, flow, reach):
    distances = [sign << bit for bit in range(1, reach) for sign in (1, -1)]
    instructions = decode(assembled([f"{jump} . + {distance}" for distance in distances]))
    found = [(each.flow, each.target - each.offset) for each in instructions[: len(distances)]]
    assert found == [(flow, distance) for distance in distances]


def test_indirect_flow():
    lines = ["c.jr ra", "c.jr a5", "c.jalr a5", "jalr ra, 8(t1)", "jalr zero, 8(t1)", "c.ebreak"]
    flows = [each.flow for each in decode(assembled(lines))[:6]]
    assert flows == [Flow.RETURN, Flow.JUMP, Flow.CALL, Flow.CALL, Flow.JUMP, Flow.NEXT]
