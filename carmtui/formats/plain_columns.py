"""What the columns of a hand-made table mean, by their titles and units."""

import functools
import re
from typing import NamedTuple

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_PREFIXES |= {"ki": 2.0**10, "mi": 2.0**20, "gi": 2.0**30, "ti": 2.0**40}
_SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SECONDS |= {"\N{MICRO SIGN}s": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6, "min": 60.0, "h": 3600.0}
_PER_SECOND = r"(?:/s(?:ec|econd)?|ps)"
# Each quantity's units. A prefixed FLOPS is a rate, as everyone means it; a bare one is a count.
_UNITS = {
    "ai": r"(?:fl)?(?:ops?|f)/b(?:ytes?)?()",
    "gflops": rf"([kmgtp]?)flops?{_PER_SECOND}|([kmgtp])flops|([gt])f/s",
    "flops": r"([kmgtp]?)flops?",
    "gbps": rf"([kmgt]i?|)b(?:ytes?)?{_PER_SECOND}",
    "bytes": r"([kmgt]i?|)b(?:ytes?)?",
}
_TITLES = {
    "ai": r"(?:carm |l1 )?(?:ai|oi|(?:arithmetic |operational |arith )?intensity)",
    "gflops": r"performance|perf|compute|throughput|peak(?: performance| compute)?",
    "gbps": r"(?:.* )?(?:bandwidth|bw)",
    "time_s": r"(?:run ?|wall ?|elapsed |execution |total )?time|elapsed|duration",
    "bytes": r"(?:total |memory |data )?(?:traffic|moved)|data",
    "name": r"name|label|kernel|function|loop|region|app(?:lication)?|program|benchmark|point"
    r"|roof|ceiling|(?:kernel|roof|function) name",
    "machine": r"machine|system|cpu|processor|device|host|node|platform",
    "kind": r"kind|type",
    "level": r"(?:memory |cache )?level",
    "op": r"op|operation|instruction",
    "threads": r"threads?|cores",
    "precision": r"precision|data ?type",
    "value": r"value|rate",
    "unit": r"units?",
    **{title: title for title in ("scope", "isa", "rank", "loads", "stores")},
}
QUANTITIES = (*_UNITS, "time_s")
_RATES = ("gflops", "gbps")


class Unit(NamedTuple):
    quantity: str
    scale: float  # to the unit of our field of that name


class Column(NamedTuple):
    field: str | None  # None for one that we do not use
    scale: float | None = None  # None without a unit
    label: str = ""  # of a rate: the roof that its title names, such as 'L1'
    is_unclear: bool = False  # a figure whose unit cannot be told


@functools.lru_cache(maxsize=256)
def unit_of(text: str) -> Unit | None:
    spelled = re.sub(r"\s*(/| per )\s*", "/", text.strip().lower())
    if spelled in _SECONDS:
        return Unit("time_s", _SECONDS[spelled])
    for quantity, pattern in _UNITS.items():
        if found := re.fullmatch(pattern, spelled):
            scale = _PREFIXES[next(filter(None, found.groups()), "")]
            return Unit(quantity, scale / 1e9 if quantity in _RATES else scale)
    return None


def column_of(title: str) -> Column:
    spelled = re.sub(r"\s*(/|[ _]per[ _])\s*", "/", title.lower())
    spelled = re.sub(r"(flops?|[kmgt]i?b)[ _]s\b", r"\1/s", spelled)
    words = [word for word in re.split(r"[\s_()\[\],.:#-]+", spelled) if word not in ("", "in")]
    units = [(word, unit) for word in words if (unit := unit_of(word))]
    label = " ".join(word for word in words if word not in dict(units))
    field = next((name for name, text in _TITLES.items() if re.fullmatch(text, label)), None)
    if "%" in title:
        return Column(None)
    if not units:
        return _without_unit(spelled, field, label)
    quantity, scale = units[-1][1]
    if field == "gflops" and quantity == "flops":
        return Column(field, scale / 1e9, label)
    if quantity in _RATES:
        return Column(quantity, scale, label if label not in ("performance", "perf") else "")
    # 'L1 size (KB)', 'Latency (ns)' and 'DRAM AI (FLOP/B)' are not the figures that we need.
    is_ours = field == quantity or label in ("", "total", "count")
    return Column(quantity, scale) if is_ours else Column(None)


def _without_unit(title: str, field: str | None, label: str) -> Column:
    if bracket := re.fullmatch(r"(.*?)\s*[(\[](.+)[)\]]", title):
        outer = column_of(bracket[1])
        if outer.field in QUANTITIES and not re.fullmatch(r"[ds]p|fp\d+|l\d|dram", bracket[2]):
            return outer._replace(is_unclear=True)
        return outer._replace(label=f"{outer.label} {bracket[2]}")
    if re.fullmatch(r"l\d|dram|hbm|fma", label):
        return Column("gbps", is_unclear=True)
    return Column(field, None, label if field == "gbps" or label.startswith("peak") else "")
