"""The small text files of /sys and /proc. Any of them can be absent."""

from pathlib import Path


def read_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def read_int(path: Path) -> int | None:
    text = read_text(path)
    return int(text) if text.isdecimal() else None


def read_cpu_list(path: Path) -> frozenset[int]:
    """A list such as 0-3,8."""
    cpus: set[int] = set()
    for item in filter(None, read_text(path).split(",")):
        first, _, last = item.partition("-")
        cpus.update(range(int(first), int(last or first) + 1))
    return frozenset(cpus)


def read_cpus(directory: Path, list_name: str, mask_name: str) -> frozenset[int]:
    """Old kernels have only the hexadecimal mask."""
    if cpus := read_cpu_list(directory / list_name):
        return cpus
    mask = int(read_text(directory / mask_name).replace(",", "") or "0", 16)
    return frozenset(cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1)


def parse_fields(text: str, separator: str = ":") -> dict[str, str]:
    pairs = (line.partition(separator) for line in text.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}
