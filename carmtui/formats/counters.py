"""From hardware event counts to FLOPs and bytes, for PAPI, perf and Extrae alike."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from carmtui.formats.found import with_flops
from carmtui.formats.source import Source
from carmtui.model import display
from carmtui.model.point import FlopGroup, Point

Counts = Mapping[str, float]  # by `event_name`; an event that was not counted is absent


class _Weight(NamedTuple):
    flops: int
    precision: str | None = None
    isa: str | None = None


INTEL = "fp_arith_inst_retired."
AMD = "fp_ret_sse_avx_ops."
SVE_BITS = "sve_bits"  # not an event, but it stands among them, since SVE counts scale with it
# In the order of their umask bits. These events count an FMA twice already.
INTEL_EVENTS = {
    INTEL + "scalar_double": _Weight(1, "dp", "scalar"),
    INTEL + "scalar_single": _Weight(1, "sp", "scalar"),
    INTEL + "128b_packed_double": _Weight(2, "dp", "sse"),
    INTEL + "128b_packed_single": _Weight(4, "sp", "sse"),
    INTEL + "256b_packed_double": _Weight(4, "dp", "avx2"),
    INTEL + "256b_packed_single": _Weight(8, "sp", "avx2"),
    INTEL + "512b_packed_double": _Weight(8, "dp", "avx512"),
    INTEL + "512b_packed_single": _Weight(16, "sp", "avx512"),
}
_ZEN_1_OPS = ("add_sub", "mult", "div", "mult_add")
# Each family holds all FLOPs once, so families are never added. The most telling come first.
_FLOP_FAMILIES: tuple[dict[str, _Weight], ...] = (
    INTEL_EVENTS,
    {
        INTEL + "scalar": _Weight(1, None, "scalar"),
        INTEL + "128b_packed_double": _Weight(2, "dp", "sse"),
        INTEL + "4_flops": _Weight(4),
        INTEL + "8_flops": _Weight(8),
        INTEL + "512b_packed_single": _Weight(16, "sp", "avx512"),
    },
    {"papi_dp_ops": _Weight(1, "dp"), "papi_sp_ops": _Weight(1, "sp")},
    {"papi_fp_ops": _Weight(1)},
    {
        f"{AMD}{form}_{size}_flops": _Weight(1, precision, isa)
        for form, isa in (("scalar", "scalar"), ("packed", None))
        for size, precision in (("double", "dp"), ("single", "sp"))
    },
    {f"{AMD}{p}_{op}_flops": _Weight(1, p) for p in ("dp", "sp") for op in _ZEN_1_OPS},
    {AMD + "all": _Weight(1)},
    {f"{AMD}{op}_flops": _Weight(1) for op in ("add_sub", "mult", "div", "mac")},
    {f"fp_{p}_{form}_ops_spec": _Weight(1, p) for p in ("dp", "sp") for form in ("fixed", "scale")},
    {"fp_fixed_ops_spec": _Weight(1), "fp_scale_ops_spec": _Weight(1, None, "sve")},
)
_LOADS_AND_STORES = (
    ("papi_ld_ins", "papi_sr_ins"),
    ("mem_inst_retired.all_loads", "mem_inst_retired.all_stores"),
    ("mem_uops_retired.all_loads", "mem_uops_retired.all_stores"),
    ("ls_dispatch.ld_dispatch", "ls_dispatch.store_dispatch"),
    ("ld_spec", "st_spec"),
    ("l1-dcache-loads", "l1-dcache-stores"),
)
_LOAD_AND_STORE_IN_ONE = "ls_dispatch.ld_st_dispatch"
_ALL_ACCESSES = "papi_lst_ins"
_ELEMENT_BYTES = {"dp": 8, "sp": 4}
# Events that count instructions of one operand width, in bytes.
_WIDTHS = {e: w.flops * _ELEMENT_BYTES[w.precision or "dp"] for e, w in INTEL_EVENTS.items()}
_WIDTHS |= {f"fp_ops_retired_by_width.pack_{b}_uops_retired": b // 8 for b in (128, 256, 512)}
_WIDTHS |= {"fp_ops_retired_by_width.scalar_uops_retired": 8, "vfp_spec": 8, "ase_spec": 16}
_SVE_INSTRUCTIONS = "sve_inst_spec"
_ZEN_INSTRUCTIONS = "ex_ret_mmx_fp_instr.sse_instr"
_ACCESSES_PER_OPERATION = 3  # at most: two operands and a result
_SYNONYMS = {  # libpfm's names
    r"^fp_arith\.": INTEL,
    r"^retired_sse_avx_(flops|operations)\.": AMD,
    r"(?<=sse_avx_ops\.)any$": "all",
    r"^retired_mmx_fp_instructions\.": "ex_ret_mmx_fp_instr.",
    r"^retired_fp_ops_by_width\.pack(\d+)": r"fp_ops_retired_by_width.pack_\1",
    r"^retired_fp_ops_by_width\.": "fp_ops_retired_by_width.",
}
FLOP_EVENTS = frozenset(event for family in _FLOP_FAMILIES for event in family)
USED_EVENTS = FLOP_EVENTS.union(
    *_LOADS_AND_STORES,
    _WIDTHS,
    (_LOAD_AND_STORE_IN_ONE, _ALL_ACCESSES, _SVE_INSTRUCTIONS, _ZEN_INSTRUCTIONS),
    ("papi_vec_dp", "papi_vec_sp"),
)


class _Operands(NamedTuple):
    instructions: float
    mean_bytes: float


@functools.lru_cache(maxsize=4096)
def event_name(text: str) -> str:
    """One spelling for an event, without its letter case, PMU and modifiers."""
    name = text.strip().lower().rpartition("::")[2]
    name = re.sub(r"^[\w.-]+/(.*)/\w*$", r"\1", name)
    name = re.sub(r"(:[ukhgpdew]{1,4}|:\w+=\w+)+$", "", name).replace(":", ".")
    if raw := re.fullmatch(r"r(?:0x)?0*(?:53)?0?(\w\w?)c7|event=0xc7,umask=0x0?(\w\w?)", name):
        by_umask = {f"{1 << bit:x}": event for bit, event in enumerate(INTEL_EVENTS)}
        return by_umask.get(raw[1] or raw[2], name)
    for pattern, ours in _SYNONYMS.items():
        name = re.sub(pattern, ours, name)
    return name


def has_flops(counts: Counts) -> bool:
    return not FLOP_EVENTS.isdisjoint(counts)


def check_flops(source: Source, counts: Counts, remedy: str) -> None:
    if not has_flops(counts):
        raise source.refusal("it has no FLOP counts: no floating-point event was counted", remedy)
    if SVE_BITS not in counts and any(counts.get(e) for e in FLOP_EVENTS if "_scale_" in e):
        raise source.refusal(
            "its SVE counts depend on the vector length, which it does not record",
            "Add --sve-bits: 128 for Neoverse V2 or N2, 256 for Neoverse V1, 512 for A64FX.",
        )


def vector_length(sve_bits: int | None) -> Counts:
    return {SVE_BITS: sve_bits} if sve_bits else {}


def counted(point: Point, counts: Counts) -> Point:
    """The point with its FLOPs and its estimated bytes, as far as the events give them."""
    if has_flops(counts):
        point = with_flops(point, _flop_groups(_family(counts), counts))
    loads, stores, accesses = _accesses(counts)
    if accesses is None:
        return replace(point, estimated=True)
    width = _access_bytes(counts, accesses)
    return replace(
        point,
        estimated=True,
        bytes=round(accesses * width),
        load_bytes=None if loads is None else round(loads * width),
        store_bytes=None if stores is None else round(stores * width),
    )


def notes(counts: Counts) -> Iterator[str]:
    if missing := [event for event in _family(counts) if event not in counts]:
        shown = ", ".join(event.rpartition(".")[2].upper() for event in missing)
        yield f"The FLOPs are a lower bound, as these events were not counted: {shown}."
    *_, accesses = _accesses(counts)
    if accesses is None:
        yield "Loads and stores were not both counted, so the bytes and the intensity are unknown."
        return
    basis = (
        "from the mean width of the floating-point instructions"
        if _operands(counts)
        else "as in scalar code; the intensity of vector code is lower than shown"
    )
    yield (
        f"Counters count accesses, not bytes. Each of {round(accesses):,} is taken as "
        f"{display.number(_access_bytes(counts, accesses))} bytes, {basis}."
    )


def _family(counts: Counts) -> dict[str, _Weight]:
    complete = (family for family in _FLOP_FAMILIES if family.keys() <= counts.keys())
    begun = (family for family in _FLOP_FAMILIES if family.keys() & counts.keys())
    return next(complete, None) or max(begun, key=lambda f: _flops(f, counts), default={})


def _flops(family: dict[str, _Weight], counts: Counts) -> int:
    return sum(group.flops for group in _flop_groups(family, counts))


def _flop_groups(family: dict[str, _Weight], counts: Counts) -> Iterator[FlopGroup]:
    for event, weight in family.items():
        scale = counts.get(SVE_BITS, 128) / 128 if "_scale_" in event else 1
        flops = round(counts.get(event, 0) * weight.flops * scale)
        yield FlopGroup(precision=weight.precision, isa=weight.isa, op=None, flops=flops)


def _accesses(counts: Counts) -> tuple[float | None, float | None, float | None]:
    """Loads, stores, and their sum."""
    both = counts.get(_LOAD_AND_STORE_IN_ONE, 0)
    for load_event, store_event in _LOADS_AND_STORES:
        if load_event in counts and store_event in counts:
            loads, stores = counts[load_event] + both, counts[store_event] + both
            return loads, stores, loads + stores
    return None, None, counts.get(_ALL_ACCESSES)


def _access_bytes(counts: Counts, accesses: float) -> float:
    """Accesses that feed the floating-point instructions are as wide; the rest are words."""
    operands = _operands(counts)
    if operands is None or not accesses:
        return 4 if counts.get("papi_sp_ops", 0) > counts.get("papi_dp_ops", 0) else 8
    share = min(1, _ACCESSES_PER_OPERATION * operands.instructions / accesses)
    return share * operands.mean_bytes + (1 - share) * 8


def _operands(counts: Counts) -> _Operands | None:
    widths = _WIDTHS | {_SVE_INSTRUCTIONS: int(counts.get(SVE_BITS, 128)) // 8}
    sized: list[tuple[float, float]]
    sized = [(counts[event], width) for event, width in widths.items() if counts.get(event)]
    for precision, element_bytes in _ELEMENT_BYTES.items():
        flops, vectors = counts.get(f"papi_{precision}_ops"), counts.get(f"papi_vec_{precision}")
        # Past 64 bytes, this CPU's preset leaves the scalar instructions out.
        if flops and vectors and flops / vectors * element_bytes < 65:
            sized.append((vectors, min(max(flops / vectors, 1) * element_bytes, 64)))
    if not sized and (vectors := counts.get(_ZEN_INSTRUCTIONS)):
        # Moves dilute this ratio and FMAs swell it; these CPUs have at most 32-byte vectors.
        sized.append((vectors, min(max(_flops(_family(counts), counts) / vectors, 1) * 8, 32)))
    total = sum(count for count, _ in sized)
    return _Operands(total, sum(n * width for n, width in sized) / total) if total else None
