"""Other tools' and people's names for ISAs, precisions, operations and levels, as ours."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from carmtui.model.point import Point
from carmtui.model.roof import Roof

_OUR_ISAS = ("scalar", "sse", "avx", "avx2", "avx512", "neon", "sve")
_ISAS = {name: name for name in _OUR_ISAS} | {f"x86_{name}": name for name in _OUR_ISAS[1:5]}
_ISAS |= {"sse2": "sse", "avx512f": "avx512", "asimd": "neon", "sve2": "sve"}
_ISAS |= {"arm_neon": "neon", "arm_sve": "sve"}
_ISAS |= {"riscv_rvv": "rvv1.0", "riscv_rvv_0_7_1": "rvv0.7"}
_SCALAR_ISAS = {"x86": "scalar", "arm": "armscalar", "riscv": "riscvscalar"}
_PRECISIONS = {
    alias: ours
    for ours, aliases in {
        "dp": ("dp", "fp64", "f64", "float64", "double"),
        "sp": ("sp", "fp32", "f32", "float32", "single", "float"),
        "hp": ("hp", "fp16", "f16", "float16", "half"),
        "bf16": ("bf16", "bfloat16"),
    }.items()
    for alias in aliases
}
_OPS = {op: op for op in ("add", "mul", "div", "fma", "fma+add")}
_OPS |= {"multiply": "mul", "divide": "div"}
_LEVELS = {f"l{number}": f"L{number}" for number in "1234"} | {"l1d": "L1"}
_LEVELS |= dict.fromkeys(("dram", "ddr", "ddr3", "ddr4", "ddr5", "ram"), "DRAM")
_FILLERS = {"peak", "compute", "vector", "gflops", "bandwidth", "bw", "cache", "roof", "precision"}


def isa_of_width(bits: int) -> str:
    """For packed x86 instructions."""
    return {128: "sse", 256: "avx2", 512: "avx512"}.get(bits, "scalar")


def isa(text: str | None) -> str | None:
    name = re.sub(r"_vl\d+(_lmul\d+)?$|[- ](?=\d)", "", (text or "").strip().lower())
    return _ISAS.get(name) or _SCALAR_ISAS.get(name, name) or None


def precision(text: str | None) -> str | None:
    name = (text or "").strip().lower()
    return _first(_PRECISIONS, _words(name)) or name or None


def roof_words(label: str) -> list[bool]:
    """For each word, whether roofs are named with it."""
    vocabulary = {*_ISAS, *_PRECISIONS, *_OPS, *_LEVELS, *_FILLERS, "main", "memory", "hbm"}
    return [word in vocabulary for word in _words(label)]


def compute_roof(label: str, gflops: float) -> Roof:
    """From free text such as 'DP Vector FMA Peak'. Words that are not known stay as the op."""
    words = _words(label)
    rest = " ".join(_unknown(words))
    op = rest if "no" in words or "without" in words else _first(_OPS, words) or rest
    return _with_setting(Roof(kind="compute", op=op or None, gflops=gflops), words)


def memory_roof(label: str, gbps: float) -> Roof:
    """From free text such as 'Scalar L1 bandwidth'. A level that is not known keeps its name."""
    words = _words(label)
    rest = " ".join(_unknown(words)).upper()
    is_main = bool(rest) and set(rest.split()) <= {"MAIN", "MEMORY", "MEM"}
    level = _first(_LEVELS, words) or ("DRAM" if is_main else rest)
    return _with_setting(Roof(kind="memory", level=level or None, gbps=gbps), words)


def numbered(points: Sequence[Point]) -> tuple[Point, ...]:
    """The points with '#2' and so on after a repeated name, since runs are compared by name."""
    seen: Counter[tuple[str, str, int | None]] = Counter()
    renamed = []
    for point in points:
        key = (point.scope, point.name, point.rank)
        seen[key] += 1
        renamed.append(
            replace(point, name=f"{point.name} #{seen[key]}") if seen[key] > 1 else point
        )
    return tuple(renamed)


def _with_setting(roof: Roof, words: list[str]) -> Roof:
    return replace(roof, isa=_first(_ISAS, words), precision=_first(_PRECISIONS, words))


def _words(label: str) -> list[str]:
    return re.findall(r"(?:[^\W_]|\+)+", re.sub(r"avx[- ](?=\d)", "avx", label.lower()))


def _unknown(words: list[str]) -> list[str]:
    return [w for w in words if w not in _FILLERS and w not in _ISAS and w not in _PRECISIONS]


def _first(table: Mapping[str, str], words: Iterable[str]) -> str | None:
    return next((table[word] for word in words if word in table), None)
