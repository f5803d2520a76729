"""Masks, gathers and repeats: what is counted, and what the cache simulator is handed."""
# ruff: noqa: E501

import pytest

from carmtui.analyzers.cachesim.ledger import COUNTS
from tests.analyzers.programs import build
from tests.builtin.counting import Counted, cpu_has

PROGRAM = r"""
__attribute__((aligned(256))) char data[1 << 16];
int indices[16] = {0, 64, 128, 192, 256, 320, 384, 448, 512, 576, 640, 704, 768, 832, 896, 960};
long signs[4] = {-1, 0, -1, -1};
__thread __attribute__((aligned(256))) char local[512];
int main(void) {
    register char *base __asm__("r8") = data + 4096;
    __asm__ volatile(".intel_syntax noprefix; %s; mov ebx, 0xFACE; .byte 0x64, 0x67, 0x90;"
                     "%s; mov ebx, 0xDEAD; .byte 0x64, 0x67, 0x90; .att_syntax"
                     : : "r"(base) : "rax", "rbx", "rcx", "rsi", "rdi", "memory");
}
"""
MASK = "mov eax, 0xFF0B; kmovw k1, eax"
INDICES = "vmovups zmm17, [rip + indices]"
SIGNS = "vmovupd ymm1, [rip + signs]"
STRINGS = "mov rsi, r8; lea rdi, [r8 + 8192]; mov ecx, 100; mov al, 1"

# The CPU flag, set-up, instructions; FLOPs, bytes loaded and stored, 256-byte lines first touched.
CASES = [
    ("sse2", STRINGS, "rep movsq", 0, 800, 800, 8),
    ("sse2", STRINGS, "std; rep stosd; cld", 0, 0, 400, 3),
    ("sse2", STRINGS, "xor ecx, ecx; rep stosb", 0, 0, 0, 0),
    ("sse2", STRINGS + "; mov [rdi + 9], al", "repe cmpsb", 0, 20, 0, 1),
    ("sse2", "pcmpeqb xmm1, xmm1; psrldq xmm1, 5; mov rdi, r8", "maskmovdqu xmm0, xmm1", 0, 0, 11, 0),
    ("sse2", "nop", "addsd xmm0, [r8 + 252]; prefetcht0 [r8 + 4096]; nop dword ptr [r8]", 1, 8, 0, 2),
    ("sse2", "nop", "fxsave [r8]", 0, 0, 512, 2),
    ("sse2", "mov eax, 2", "mov al, [r8 + rax * 8]; mov al, [rip + data + 4096]", 0, 2, 0, 1),
    ("sse2", "mov rax, fs:0; mov cl, [rax + local@tpoff]", "mov cl, fs:local@tpoff", 0, 1, 0, 0),
    ("avx", SIGNS, "vmaskmovpd ymm0, ymm1, [r8 + 232]", 0, 24, 0, 2),
    ("avx", SIGNS, "vmaskmovpd [r8 + 248], xmm1, xmm0", 0, 0, 8, 1),
    ("avx2", SIGNS + "; vmovups xmm2, [rip + indices]", "vgatherdpd ymm0, [r8 + xmm2 * 8], ymm1", 0, 24, 0, 3),
    ("avx512f", MASK, "vfmadd231pd zmm0{k1}, zmm1, [r8 + 224]", 6, 24, 0, 1),
    ("avx512f", MASK, "vaddps zmm0{k1}, zmm1, [rip + data + 4096]", 11, 44, 0, 1),
    ("avx512f", "kxorw k1, k1, k1", "vmulpd zmm0{k1}, zmm1, [r8]", 0, 0, 0, 0),
    ("avx512f", MASK, "vcmppd k1{k1}, zmm1, [r8], 1", 0, 24, 0, 1),
    ("avx512f", MASK, "vcompresspd [r8 + 232]{k1}, zmm0", 0, 0, 24, 1),
    ("avx512f", f"{MASK}; {INDICES}", "vgatherdps zmm0{k1}, [r8 + zmm17 * 4]", 0, 44, 0, 11),
    ("avx512vl", f"{MASK}; {INDICES}", "vscatterdpd [r8 + xmm17 * 8]{k1}, xmm0", 0, 0, 16, 2),
    ("avx512bw", "kxnorq k1, k1, k1; kshiftlq k1, k1, 3", "vmovdqu8 [r8 + 253]{k1}, zmm0", 0, 0, 61, 1),
]  # fmt: skip


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[2])
def test_work_and_traffic(tmp_path, case):
    flag, setup, instructions, *work, lines = case
    if not cpu_has(flag):
        pytest.skip(f"needs a CPU with {flag}")
    source = (PROGRAM % (setup, instructions)).replace("{k1}", "%{k1%}")
    counted = Counted(build(tmp_path, source, "-static"), simulate=True)
    assert [counted.total(field, "roi") for field in ("flops", "load_bytes", "store_bytes")] == work
    inside = ["roi" in origin.regions for origin in counted.simulation.origins]
    assert (
        counted.simulation.rows[inside]["levels"][:, 0, COUNTS.index("compulsory")].sum() == lines
    )
