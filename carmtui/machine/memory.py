"""How much memory a working set may take."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from carmtui.machine.sysfs import parse_fields, read_int, read_text


@dataclass(frozen=True, order=True)
class FreeMemory:
    size_bytes: int
    limited_by: str  # for messages: "free memory" or "the cgroup limit"


@dataclass(frozen=True)
class _CgroupFiles:
    limits: tuple[str, ...]
    usage: str
    page_cache: tuple[str, ...]  # keys of memory.stat; the kernel drops these pages on demand


_CGROUP_FILES = {
    "cgroup": _CgroupFiles(
        ("memory.limit_in_bytes",),
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
    "cgroup2": _CgroupFiles(
        ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")
    ),
}


def total_memory_bytes(root: Path) -> int | None:
    return _meminfo_bytes(root, "MemTotal")


def free_memory(root: Path = Path("/")) -> FreeMemory | None:
    """The tightest of the machine's free memory and the room in every enclosing cgroup."""
    rooms = [FreeMemory(room, "the cgroup limit") for room in _cgroup_rooms(root)]
    if (available := _meminfo_bytes(root, "MemAvailable")) is not None:
        rooms.append(FreeMemory(available, "free memory"))
    return min(rooms, default=None)


def _meminfo_bytes(root: Path, key: str) -> int | None:
    value = parse_fields(read_text(root / "proc/meminfo")).get(key)
    return int(value.removesuffix("kB")) * 1024 if value else None


def _cgroup_rooms(root: Path) -> Iterator[int]:
    for directory, files in _memory_cgroups(root):
        stat = parse_fields(read_text(directory / "memory.stat"), " ")
        page_cache = sum(int(stat.get(key, 0)) for key in files.page_cache)
        used = max(0, (read_int(directory / files.usage) or 0) - page_cache)
        for name in files.limits:
            if (limit := read_int(directory / name)) is not None:
                yield max(0, limit - used)


def _memory_cgroups(root: Path) -> Iterator[tuple[Path, _CgroupFiles]]:
    """Our cgroup and its ancestors: Slurm limits the job, and runs us in a step below it."""
    memberships = {}
    for line in read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            memberships["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in read_text(root / "proc/self/mountinfo").splitlines():
        mount, _, source = line.partition(" - ")
        mounted_group, mount_point = mount.split()[3:5]
        filesystem = source.split()[0]
        group = memberships.get(filesystem)
        if group and group.is_relative_to(mounted_group):
            below = group.relative_to(mounted_group)
            for ancestor in (below, *below.parents):
                yield root / mount_point.lstrip("/") / ancestor, _CGROUP_FILES[filesystem]
