"""What /proc/cpuinfo says about each CPU."""

from dataclasses import dataclass
from pathlib import Path

from carmtui.machine.sysfs import parse_fields, read_text

# Arm kernels print no model name, only the implementer and part of the MIDR register.
_ARM_DESIGNS = {
    "0x41 0xd03": "Cortex-A53",
    "0x41 0xd05": "Cortex-A55",
    "0x41 0xd07": "Cortex-A57",
    "0x41 0xd08": "Cortex-A72",
    "0x41 0xd0b": "Cortex-A76",
    "0x41 0xd0c": "Neoverse-N1",
    "0x41 0xd40": "Neoverse-V1",
    "0x41 0xd41": "Cortex-A78",
    "0x41 0xd46": "Cortex-A510",
    "0x41 0xd47": "Cortex-A710",
    "0x41 0xd49": "Neoverse-N2",
    "0x41 0xd4d": "Cortex-A715",
    "0x41 0xd4e": "Cortex-X3",
    "0x41 0xd4f": "Neoverse-V2",
    "0x41 0xd84": "Neoverse-V3",
    "0x43 0x0af": "ThunderX2",
    "0x46 0x001": "A64FX",
    "0x48 0xd01": "Kunpeng 920",
    "0xc0 0xac3": "AmpereOne",
}
# For each architecture, the field that lists features, and what each ISA needs in it.
_CLAIMS: dict[str, tuple[str, dict[str, set[str]]]] = {
    "x86_64": (
        "flags",
        {
            "scalar": set(),
            "sse": {"sse2"},
            "avx": {"avx"},
            "avx2": {"avx2", "fma"},
            "avx512": {"avx512f"},
        },
    ),
    "aarch64": ("Features", {"armscalar": set(), "neon": {"asimd"}, "sve": {"sve"}}),
    "riscv64": ("isa", {"riscvscalar": set(), "rvv0.7": {"xtheadvector"}, "rvv1.0": {"v"}}),
}
_THEAD_VENDOR = "0x5b7"


@dataclass(frozen=True)
class CpuInfo:
    arch: str | None
    model: str | None
    identity: str  # tells designs apart where the model name does not, as on virtual machines
    features: frozenset[str]

    @property
    def claimed_isas(self) -> tuple[str, ...]:
        needs = _CLAIMS[self.arch][1] if self.arch else {}
        return tuple(isa for isa, needed in needs.items() if needed <= self.features)


def read_cpuinfo(root: Path) -> dict[int, CpuInfo]:
    entries = map(parse_fields, read_text(root / "proc/cpuinfo").split("\n\n"))
    return {
        int(fields["processor"]): _describe(fields)
        for fields in entries
        if fields.get("processor", "").isdecimal()
    }


def _describe(fields: dict[str, str]) -> CpuInfo:
    arch = next((arch for arch, (key, _) in _CLAIMS.items() if key in fields), None)
    keys = (
        "vendor_id",
        "cpu family",
        "model",
        "CPU implementer",
        "CPU part",
        "mvendorid",
        "marchid",
    )
    identity = " ".join(fields[key] for key in keys if key in fields)
    model = fields.get("model name") or fields.get("uarch")
    if arch == "aarch64":
        model = _ARM_DESIGNS.get(identity) or f"Arm {identity}"
    features = frozenset(fields[_CLAIMS[arch][0]].split() if arch else ())
    return CpuInfo(
        arch, model, identity, _riscv_features(fields) if arch == "riscv64" else features
    )


def _riscv_features(fields: dict[str, str]) -> frozenset[str]:
    letters, *extensions = fields["isa"].removeprefix("rv64").split("_")
    features = {*letters, *extensions}
    # T-Head's C906 and C910, whose architecture id is 0, say "v" for the 0.7 draft.
    if "v" in features and (fields.get("mvendorid"), fields.get("marchid")) == (
        _THEAD_VENDOR,
        "0x0",
    ):
        features = features - {"v"} | {"xtheadvector"}
    return frozenset(features)
