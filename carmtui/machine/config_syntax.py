"""Parsing a configuration. The CARM Tool's .conf and our TOML are both `key = value` lines.

A TOML library tells no line numbers, so it is given one value at a time.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from carmtui.errors import InputError
from carmtui.machine.config import LEVELS, CacheConfig, MachineConfig, size_problem

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CARM_TOOL_KEYS = {"l1_cache": "L1", "l2_cache": "L2", "l3_cache": "L3"}
_MACHINE_KEYS = ("name", "arch", "cpu_model", "cores", "threads_per_core")
_CACHE_KEYS = ("size", "ways", "line_size", "shared_by")
_ARCHITECTURES = ("x86_64", "aarch64", "riscv64")
_UNIT_SHIFTS = {"b": 0, "k": 10, "m": 20, "g": 30}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*(b|bytes|[kmg](?:i?b)?)?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class _Setting:
    source: str
    line: int
    key: str
    text: str

    def error(self, problem: str, remedy: str | None = None) -> InputError:
        return InputError(f"{self.source}, line {self.line}: {problem}.", remedy)

    def count(self, largest: int) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", self.text) or not 1 <= int(self.text) <= largest:
            raise self.error(f"{self.key} must be from 1 to {largest}, not '{self.text}'")
        return int(self.text)

    def size_bytes(self, default_unit: str | None) -> int:
        match = _SIZE.fullmatch(self.text)
        if not match:
            raise self.error(f"'{self.text}' is not a size", 'Write it like "32 KiB" or "8 MiB".')
        unit = match[2] or default_unit
        if not unit:
            raise self.error(f"the size {self.text} has no unit", 'Write it like "32 KiB".')
        size_bytes = Decimal(match[1]) * (1 << _UNIT_SHIFTS[unit[0].lower()])
        if size_bytes % 1:
            raise self.error(f"'{self.text}' is no whole number of bytes")
        return int(size_bytes)


_Table = dict[str, _Setting]


def parse_config(text: str, source: str) -> MachineConfig:
    """`source` names the text in messages."""
    tables = _read_tables(text, source)
    if not tables:
        raise InputError(f"{source} has no settings.", "See `carmtui machine -o FILE` for a start.")
    top = tables.pop("", {})
    cores = _count(top, "cores", 4096)
    caches: list[CacheConfig] = []
    for level, table in sorted(tables.items()):
        caches.append(_cache(level, table, caches[-1] if caches else None, cores))
    arch = top["arch"].text.lower() if "arch" in top else None
    if arch not in (None, *_ARCHITECTURES):
        raise top["arch"].error(f"unknown arch '{arch}'", f"Use {', '.join(_ARCHITECTURES)}.")
    return MachineConfig(
        name=top["name"].text or None if "name" in top else None,
        arch=arch,
        cpu_model=top["cpu_model"].text if "cpu_model" in top else None,
        cores=cores,
        threads_per_core=_count(top, "threads_per_core", 8),
        caches=tuple(caches),
    )


def _count(table: _Table, key: str, largest: int) -> int | None:
    return table[key].count(largest) if key in table else None


def _cache(level: str, table: _Table, nearer: CacheConfig | None, cores: int | None) -> CacheConfig:
    if "size" not in table:
        raise next(iter(table.values())).error(f"{level} has no size")
    size, line = table["size"], table.get("line_size")
    line_bytes = line.size_bytes("B") if line else None
    if line and line_bytes not in [1 << shift for shift in range(3, 13)]:
        raise line.error(f"line_size must be a power of two from 8 to 4096, not '{line.text}'")
    cache = CacheConfig(
        level,
        size.size_bytes("KiB" if size.key in CARM_TOOL_KEYS else None),
        ways=_count(table, "ways", 1 << 20),
        line_bytes=line_bytes,
        shared_by=_count(table, "shared_by", cores or 4096),
        size_is_total=size.key == "l3_cache",
    )
    if problem := size_problem(cache, nearer):
        raise size.error(problem, f"{size.key} is in KiB." if size.key in CARM_TOOL_KEYS else None)
    return cache


def _read_tables(text: str, source: str) -> dict[str, _Table]:
    """The settings of each level, and under "" those of the machine."""
    tables: dict[str, _Table] = {}
    for setting in _settings(text, source):
        if (setting.key, setting.text) == ("l3_cache", "0"):  # the CARM Tool's way to say "none"
            continue
        level, key = _place(setting)
        if earlier := tables.setdefault(level, {}).get(key):
            raise setting.error(f"{setting.key} was already set on line {earlier.line}")
        tables[level][key] = setting
    return tables


def _place(setting: _Setting) -> tuple[str, str]:
    if setting.key in CARM_TOOL_KEYS:
        return CARM_TOOL_KEYS[setting.key], "size"
    table, _, key = setting.key.rpartition(".")
    known = _CACHE_KEYS if table else (*_MACHINE_KEYS, *CARM_TOOL_KEYS)
    if table and table.upper() not in LEVELS:
        raise setting.error(f"unknown key '{setting.key}'", "The tables are [L1] to [L4].")
    if key not in known:
        where = f" in [{table.upper()}]" if table else ""
        raise setting.error(f"unknown key '{key}'{where}", f"The keys are {', '.join(known)}.")
    return table.upper(), key


def _settings(text: str, source: str) -> Iterator[_Setting]:
    prefix = ""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line[0] in "#;":
            continue
        where = f"{source}, line {number}"
        if header := re.fullmatch(r"\[+([^]]*)\]+\s*(#.*)?", line):
            prefix = _normal_key(header[1]) + "."
            if prefix[:-1].upper() not in LEVELS:
                raise InputError(f"{where}: unknown table {line}.", "The tables are [L1] to [L4].")
            continue
        key, equals, value = line.partition("=")
        if not equals:
            raise InputError(f"{where}: expected 'key = value', not '{line[:60]}'.")
        for name, entry in _values(prefix + _normal_key(key), value.strip(), where):
            yield _Setting(source, number, name, entry)


def _normal_key(key: str) -> str:
    parts = (part.strip().strip("\"'") for part in key.lower().split("."))
    return ".".join(re.sub(r"[\s-]+", "_", part) for part in parts)


def _values(key: str, text: str, where: str) -> list[tuple[str, str]]:
    """Quoted text and inline tables are TOML; anything else is taken as typed, up to a comment."""
    if not text.startswith(('"', "'", "{")):
        comment = r"\s+[#;].*" if key in ("name", "cpu_model") else r"\s*[#;].*"
        return [(key, re.sub(comment, "", text))]
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{where}: cannot read the value {text[:60]}.") from error
    if isinstance(value, dict):
        return [(f"{key}.{_normal_key(name)}", str(entry)) for name, entry in value.items()]
    return [(key, value)]
