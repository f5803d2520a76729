"""The events that give FLOPs, accesses and operand widths on each CPU, and why they may not."""

import os
from pathlib import Path

from carmtui.errors import MeasurementError
from carmtui.formats import counters
from carmtui.machine.cpuinfo import CpuInfo, read_cpuinfo
from carmtui.machine.sysfs import read_cpu_list, read_text
from carmtui.model.machine import cpu_ranges

USE_BUILTIN = "Use --backend builtin on x86-64, which needs no counters, or --backend dynamorio."

# Raw codes work whatever CPUs this perf knows by name. On x86 a code is umask << 8 | event.
_INTEL = {event: 0x100 << bit | 0xC7 for bit, event in enumerate(counters.INTEL_EVENTS)} | {
    "mem_inst_retired.all_loads": 0x81D0,
    "mem_inst_retired.all_stores": 0x82D0,
}
_AMD_ACCESSES = {
    "ls_dispatch.ld_dispatch": 0x0129,
    "ls_dispatch.store_dispatch": 0x0229,
    "ls_dispatch.ld_st_dispatch": 0x0429,
}
_ZEN_4_WIDTHS = {
    f"fp_ops_retired_by_width.{width}_uops_retired": 0x400 << bit | 0x08
    for bit, width in enumerate(("scalar", "pack_128", "pack_256", "pack_512"))
}
_ARM = {
    "fp_fixed_ops_spec": 0x80C1,
    "fp_scale_ops_spec": 0x80C0,
    "ld_spec": 0x70,
    "st_spec": 0x71,
    "ase_spec": 0x74,
    "vfp_spec": 0x75,
    "sve_inst_spec": 0x8006,
}
_ZEN_1_FAMILY, _ZEN_3_FAMILY = 0x17, 0x19
_MOST_PARANOID = 2  # the highest setting that lets a user count their own programs
_ROOT = Path("/")


def event_codes(cpu: CpuInfo) -> dict[str, int]:
    """The first counts scalar FLOPs."""
    vendor, family, *_ = [*cpu.identity.split(), "", ""]
    if cpu.arch == "aarch64":
        return _ARM
    if vendor == "GenuineIntel":
        return _INTEL
    if vendor in ("AuthenticAMD", "HygonGenuine") and int(family) >= _ZEN_1_FAMILY:
        is_zen_4_or_later = "avx512f" in cpu.features
        if int(family) < _ZEN_3_FAMILY:
            every_kind = 0xFF
        else:
            every_kind = 0x1F if int(family) == _ZEN_3_FAMILY and is_zen_4_or_later else 0x0F
        widths = _ZEN_4_WIDTHS if is_zen_4_or_later else {"ex_ret_mmx_fp_instr.sse_instr": 0x04CB}
        return {counters.AMD + "all": every_kind << 8 | 0x03} | _AMD_ACCESSES | widths
    raise MeasurementError(f"No FLOP events are known for {cpu.model or 'this CPU'}.", USE_BUILTIN)


def event_options(root: Path = _ROOT) -> list[str]:
    """As `perf stat -e` takes them, for user mode, which needs no privileges."""
    codes = event_codes(next(iter(read_cpuinfo(root).values())))
    unit = counting_unit(root)
    return [f"{unit}/config={code:#x},name={name}/u" for name, code in codes.items()]


def counting_unit(root: Path = _ROOT) -> str:
    """The PMU of our CPUs. A hybrid CPU has one for each kind of core, and they do not add up."""
    units = {path.name: read_cpu_list(path / "cpus") for path in _core_units(root)}
    usable = os.sched_getaffinity(0)
    for name, cpus in units.items():
        if len(units) == 1 or usable <= cpus:
            return name
    if not units:
        return "cpu"
    raise MeasurementError(
        "This CPU has several kinds of core, and their counters do not add up.",
        f"Keep to one kind, as in: taskset -c {cpu_ranges(next(iter(units.values())))} carmtui ...",
    )


def sve_bits(root: Path = _ROOT) -> int | None:
    size_bytes = read_text(root / "proc/sys/abi/sve_default_vector_length").strip()
    return int(size_bytes) * 8 if size_bytes.isdecimal() else None


def no_counters(tool: str, symptom: str, root: Path = _ROOT) -> MeasurementError:
    """The error for a trial count that failed, with its likeliest cause."""
    paranoia = read_text(root / "proc/sys/kernel/perf_event_paranoid").strip()
    if not _core_units(root):
        cause = "this machine has no hardware counters, as is usual for a virtual one"
    elif paranoia.isdecimal() and int(paranoia) > _MOST_PARANOID:
        cause = f"counters are forbidden: kernel.perf_event_paranoid is {paranoia}, and must be 2"
    else:
        cause = "the CPU has no such events, or a container forbids perf_event_open"
    return MeasurementError(f"{tool} cannot count FLOPs: {cause} ({symptom}).", USE_BUILTIN)


def _core_units(root: Path) -> list[Path]:
    """Performance cores first."""
    devices = root / "sys/bus/event_source/devices"
    names = ("cpu", "cpu_core", "cpu_atom", "armv[89]*")
    return [path for name in names for path in sorted(devices.glob(name))]
