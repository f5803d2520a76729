"""Finding, loading and saving configuration files."""

import json
from collections.abc import Mapping
from pathlib import Path

from carmtui.errors import InputError
from carmtui.files import writing
from carmtui.machine.config import CacheConfig, MachineConfig
from carmtui.machine.config_syntax import CARM_TOOL_KEYS, parse_config

_SHIPPED = Path(__file__).parent.parent / "configs"
_LARGEST_FILE_BYTES = 1 << 20


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def load_config(source: str | Path) -> MachineConfig:
    """`source` is a file, or the name of a shipped machine."""
    path = Path(source)
    shipped = shipped_configs()
    try:
        if not path.is_file():
            path = shipped.get(str(source).lower().removesuffix(".toml"), path)
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(_LARGEST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the configuration {source}: {error.strerror}.",
            f"Give a .conf or .toml file, or one of these machines: {', '.join(shipped)}.",
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{source} is not UTF-8 text.", "Save it as UTF-8.") from error
    if len(text) > _LARGEST_FILE_BYTES:
        raise InputError(f"{source} is over 1 MiB, too large for a configuration.")
    return parse_config(text, str(source))


def save_config(config: MachineConfig, path: Path, force: bool = False) -> None:
    """A name that ends in .conf gets the CARM Tool's format, which holds only the sizes."""
    text = _carm_tool_text(config) if path.suffix.lower() == ".conf" else config_text(config)
    with writing(path, force) as stream:
        stream.write(text.encode())


def config_text(config: MachineConfig) -> str:
    total_kib = sum(cache.size_bytes >> 10 for cache in config.caches if cache.size_is_total)
    head = {key: value for key, value in vars(config).items() if key != "caches"}
    tables = [_cache_table(cache) for cache in config.caches if not cache.size_is_total]
    return "\n".join([_assignments(head | {"l3_cache": total_kib}), *tables])


def _cache_table(cache: CacheConfig) -> str:
    shift, unit = next(
        (shift, unit)
        for shift, unit in ((20, "MiB"), (10, "KiB"), (0, "B"))
        if cache.size_bytes % (1 << shift) == 0
    )
    values = {
        "size": f"{cache.size_bytes >> shift} {unit}",
        "ways": cache.ways,
        "line_size": cache.line_bytes,
        "shared_by": cache.shared_by,
    }
    return f"[{cache.level}]\n{_assignments(values)}"


def _assignments(values: Mapping[str, object]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in values.items() if value)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _carm_tool_text(config: MachineConfig) -> str:
    name = config.name or ""
    is_plain = name.isprintable() and name == name.strip() and not set(name) & set("\"'{#;")
    lines = [f"name={name if is_plain else _toml(name)}\n"]
    caches = {cache.level: cache for cache in config.caches}
    for key, level in CARM_TOOL_KEYS.items():
        if cache := caches.get(level):
            instances = 1
            if level == "L3" and not cache.size_is_total and config.cores and cache.shared_by:
                instances = -(-config.cores // cache.shared_by)
            lines.append(f"{key}={cache.size_bytes * instances >> 10}\n")
    return "".join(lines)
