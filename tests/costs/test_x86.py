import platform
import re
import subprocess

import pytest

iced = pytest.importorskip("iced_x86", reason="needs an x86-64 CPU")
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 CPU")

from carmtui.analyzers.costs.instruction import Flow, Work  # noqa: E402
from carmtui.analyzers.costs.x86 import decode  # noqa: E402
from carmtui.analyzers.costs.x86_flops import arithmetic, is_unclassified, mnemonic_of  # noqa: E402

# instruction: FLOPs, bytes loaded, bytes stored, and the kind of the FLOPs
FIXED = {
    "addsd xmm0, [rax]": (1, 8, 0, "dp scalar add"),
    "mulps xmm0, xmm1": (4, 0, 0, "sp sse mul"),
    "vfmadd231pd ymm0, ymm1, [rax]": (8, 32, 0, "dp avx2 fma"),
    "vfnmsub132ps zmm0, zmm1, [rax]{1to16}": (32, 4, 0, "sp avx512 fma"),
    "vfmaddpd ymm0, ymm1, ymm2, [rax]": (8, 32, 0, "dp avx2 fma"),
    "vfmaddpd ymm0, ymm1, ymm2, ymm3": (8, 0, 0, "dp avx2 fma"),
    "vfmaddsub213pd xmm0, xmm1, xmm2": (4, 0, 0, "dp sse fma"),
    "vsqrtpd zmm0, zmm1": (8, 0, 0, "dp avx512 div"),
    "vrcp14ps ymm0, ymm1": (8, 0, 0, "sp avx2 other"),
    "maxss xmm0, xmm1": (1, 0, 0, "sp scalar other"),
    "vhaddpd ymm0, ymm1, ymm2": (4, 0, 0, "dp avx2 add"),
    "dpps xmm0, xmm1, 0xf1": (7, 0, 0, "sp sse other"),
    "dpps xmm0, xmm1, 0x71": (5, 0, 0, "sp sse other"),
    "dppd xmm0, xmm1, 0xff": (3, 0, 0, "dp sse other"),
    "vaddph zmm0, zmm1, zmm2": (32, 0, 0, "hp avx512 add"),
    "vfmaddcph xmm0, xmm1, xmm2": (32, 0, 0, "hp sse fma"),
    "vdpbf16ps zmm0, zmm1, [rax]": (64, 64, 0, "bf16 avx512 fma"),
    "fmul qword ptr [rax]": (1, 8, 0, "x87 scalar mul"),
    "fstp tbyte ptr [rax]": (0, 0, 10, None),
    "ucomisd xmm0, [rax]": (0, 8, 0, None),
    "cvtsi2sd xmm0, rax": (0, 0, 0, None),
    "vpminsd ymm0, ymm1, ymm2": (0, 0, 0, None),
    "xorpd xmm0, xmm0": (0, 0, 0, None),
    "add dword ptr [rax], 1": (0, 4, 4, None),
    "push qword ptr [rax]": (0, 8, 8, None),
    "call rax": (0, 0, 8, None),
    "ret": (0, 8, 0, None),
    "leave": (0, 8, 0, None),
    "lea rax, [rax+rbx]": (0, 0, 0, None),
    "nop dword ptr [rax]": (0, 0, 0, None),
    "prefetcht0 [rax]": (0, 0, 0, None),
    "prefetchw [rax]": (0, 0, 0, None),
    "clflush [rax]": (0, 0, 0, None),
    "vmovntpd [rax], zmm0": (0, 0, 64, None),
    "movsq": (0, 8, 8, None),
    "xsavec [rax]": (0, 0, 576, None),
    "xrstor [rax]": (0, 576, 0, None),
    "fxsave [rax]": (0, 0, 512, None),
    "vpermpd zmm0{k1}, zmm1, [rax]": (0, 64, 0, None),
    "vmovapd zmm0{k1}, zmm1": (0, 0, 0, None),
}
# instruction: the fixed work, the work of an element, and the most elements
BY_ELEMENT = {
    "vaddpd zmm0{k1}, zmm1, zmm2": (Work(), Work(1), 8),
    "vfmadd231ps ymm0{k1}, ymm1, [rax]": (Work(), Work(2, 4), 8),
    "vmulpd zmm0{k1}, zmm1, [rax]{1to8}": (Work(0, 8), Work(1), 8),
    "vaddsd xmm0{k1}, xmm1, [rax]": (Work(), Work(1, 8), 1),
    "vmovdqu8 [rax]{k1}, zmm0": (Work(), Work(0, 0, 1), 64),
    "vcvtps2pd zmm0{k1}, [rax]": (Work(), Work(0, 4), 8),
    "vcompresspd [rax]{k1}, zmm0": (Work(), Work(0, 0, 8), 8),
    "vexpandps zmm0{k1}, [rax]": (Work(), Work(0, 4), 16),
    "vgatherdpd zmm0{k1}, [rax+ymm1*8]": (Work(), Work(0, 8), 8),
    "vgatherqps xmm0, [rax+xmm1*4], xmm2": (Work(), Work(0, 4), 2),
    "vgatherdpd xmm0, [rax+xmm1*8], xmm2": (Work(), Work(0, 8), 2),
    "vscatterdps [rax+zmm1*4]{k1}, zmm0": (Work(), Work(0, 0, 4), 16),
    "vmaskmovpd [rax], ymm1, ymm2": (Work(), Work(0, 0, 8), 4),
    "vpmaskmovd ymm0, ymm1, [rax]": (Work(), Work(0, 4), 8),
    "maskmovdqu xmm0, xmm1": (Work(), Work(0, 0, 1), 16),
    "rep movsb": (Work(), Work(0, 1, 1), 1),
    "rep stosq": (Work(), Work(0, 0, 8), 1),
    "repne scasb": (Work(), Work(0, 1), 1),
}
# Mnemonics that look like floating point, but move, compare, convert or take numbers apart.
NO_ARITHMETIC = re.compile(
    r"v?(mov|cvt|cmp|u?comi|andn?|x?or|blend|broadcast|bcstne|compress|expand|extract|insert"
    r"|gather|scatter|maskmov|perm|shuf|unpck|test|fpclass|fixupimm|getexp|getmant|reduce"
    r"|rndscale|round|scalef|frcz|p[^f]|pf2i|pfcmp).*"
    r"|f(abs|chs|b?ld.*|b?st.*|ild|ist.*|i?u?com.*|cmov.*|n?clex|n?disi|n?eni|n?init|n?save"
    r"|n?setpm|nst.*|decstp|incstp|emms|free.*|nop|rndint|rstor|scale|tst|x.*)"
    r"|ccs_hash|clflush|(in|out|lod|sto|sca)sd|(inc|rd)sspd|lss|seamops|wru?ssd"
)


@pytest.fixture(scope="module")
def assemble(tmp_path_factory):
    folder = tmp_path_factory.mktemp("x86")

    def assembled(text):
        source = f".intel_syntax noprefix\n{text}\n"
        subprocess.run(["as", "-o", "a.o"], input=source, text=True, cwd=folder, check=True)
        subprocess.run(["objcopy", "-Obinary", "-j.text", "a.o", "a"], cwd=folder, check=True)
        return decode((folder / "a").read_bytes())

    return assembled


def test_fixed_costs(assemble):
    found = {
        text: (*each.cost.fixed, each.cost.kind and " ".join(each.cost.kind))
        for text, each in zip(FIXED, assemble("\n".join(FIXED)), strict=True)
        if each.cost.per_element is None
    }
    assert found == FIXED


def test_masks_gathers_and_rep_cost_by_element(assemble):
    found = {
        text: (each.cost.fixed, each.cost.per_element, each.cost.elements)
        for text, each in zip(BY_ELEMENT, assemble("\n".join(BY_ELEMENT)), strict=True)
    }
    assert found == BY_ELEMENT


def test_branches_and_waits(assemble):
    wait, branch, call, system, jump = assemble("1: pause\njne 1b\ncall .-100\nsyscall\njmp rax")
    assert wait.cost.waits
    assert [each.cost.waits for each in decode(b"\x90" * 8)] == [True] + [False] * 7
    assert (branch.flow, branch.target) == (Flow.BRANCH, 0)
    assert (call.flow, call.target) == (Flow.CALL, -96)
    assert system.flow is Flow.NEXT
    assert (jump.flow, jump.target) == (Flow.JUMP, None)


def test_work_that_has_no_count_is_named(assemble):
    found = assemble("fsin\ntdpbf16ps tmm0, tmm1, tmm2")
    assert [each.cost.unclassified for each in found] == ["fsin", "tdpbf16ps"]
    assert decode(b"\x06")[0].cost.unclassified == "invalid"


def test_no_arithmetic_in_the_instruction_set_is_missed():
    missed, counted = set(), set()
    for name, code in vars(iced.Code).items():
        form = iced.OpCodeInfo(code) if name.isupper() else None
        if not form or not form.is_instruction or not form.mode64 or form.decoder_option:
            continue
        instruction = iced.Instruction.create(code)
        instruction.op0_register = iced.Register.XMM0
        instruction.immediate8 = 0xFF
        mnemonic = mnemonic_of(instruction)
        if arithmetic(instruction):
            counted.add(mnemonic)
        elif re.search("(ps|pd|ss|sd|ph|sh|bf16)$|^p?f", mnemonic) and not (
            is_unclassified(instruction)
            or NO_ARITHMETIC.fullmatch(mnemonic)
            or re.fullmatch("tdpb[su]+d", mnemonic)
        ):
            missed.add(mnemonic)
    assert not missed
    assert len(counted) > 200
    assert not [mnemonic for mnemonic in counted if NO_ARITHMETIC.fullmatch(mnemonic)]
