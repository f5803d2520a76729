"""Speed and memory of `carmtui import` on a 500 MB Paraver trace and SDE file.

For scale, awk makes plain sums of the same counters; it has no regions, windows or checks to do.
`--megabytes N` sets the size.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

from common import CARMTUI, heading, row, run

LEAST_MB_PER_S, MOST_MIB = 50, 300
TASKS, STEP_NS = 48, 1000
COUNTERS = {
    44000001: "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE",
    44000002: "FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE",
    44000003: "MEM_INST_RETIRED:ALL_LOADS",
    44000004: "MEM_INST_RETIRED:ALL_STORES",
    42000050: "PAPI_TOT_INS",
    42000059: "PAPI_TOT_CYC",
}
AWK = {
    "trace": (
        "-F:",
        "$1 == 2 { for (i = 7; i < NF; i += 2) sum[$i] += $(i + 1) } END { print sum[44000002] }",
    ),
    "sde": (
        "/^# .global-dynamic-counts/ { on = 1 } on && /^.elements_fp/ { n += $2 } END { print n }",
    ),
}


def write_trace(path: Path, size_bytes: int) -> int:
    """Every event enters or leaves a function, and a state stands before each. Gives its FLOPs."""
    labels = "".join(f"7 {kind} {name}\n" for kind, name in COUNTERS.items())
    path.with_suffix(".pcf").write_text(f"EVENT_TYPE\n{labels}\nEVENT_TYPE\n0 60000019 Function\n")
    seeded = random.Random(1)
    readings = [[seeded.randrange(10**7) for _ in COUNTERS] for _ in range(997)]
    texts = [":".join(f"{k}:{v}" for k, v in zip(COUNTERS, r, strict=True)) for r in readings]
    events, flops = size_bytes // 180, 0
    with path.open("w") as file:
        file.write(f"#Paraver (01/01/2025 at 10:00):{events * STEP_NS}_ns:1(48):1:48(1:1)\n")
        for number in range(events):
            turn, task = divmod(number, TASKS)
            who, time = f"{task + 1}:1:{task + 1}:1", (number + 1) * STEP_NS
            function = 0 if turn % 2 else turn % 40 + 1
            file.write(f"1:{who}:{time}:{time + TASKS * STEP_NS}:1\n")
            file.write(f"2:{who}:{time}:60000019:{function}:{texts[number % 997]}\n")
            flops += readings[number % 997][0] + 8 * readings[number % 997][1]
    return flops


def write_sde(path: Path, size_bytes: int) -> int:
    """Thread after thread of function histograms, then the global one. Gives its FLOPs."""
    rows = {f"*category-{n}": n for n in range(60)} | {f"MOV_GPRv_{n}": n for n in range(40)}
    rows |= {"*mem-read-64": 10**9, "*elements_fp_double_8": 10**9, "*total": 10**10}
    histogram = "".join(f"{name:60}{count:12}\n" for name, count in rows.items())
    functions = "".join(
        f"# $dynamic-counts-for-function: f{n}  IMG: /app at [0x1, 0x2)   1%\n{histogram}"
        for n in range(50)
    )
    with path.open("w") as file:
        file.write("# Mix output version 10\n")
        for thread in range(size_bytes // len(functions), -1, -1):
            file.write(f"# EMIT_PER_FUNCTION_STATS FOR TID {thread}  OS-TID {thread} EMIT# 1\n")
            file.write(functions)
        file.write(f"# $global-dynamic-counts\n{histogram}# END_GLOBAL_DYNAMIC_STATS\n")
    return 8 * 10**9


def measure(kind: str, path: Path, flops: int, megabytes: float):
    usage = run(CARMTUI, "import", path, "--json", "--store", path.with_name(f"{path.name}.store"))
    found = json.loads(usage.stdout)[0]["points"][0]["flops"]
    assert abs(found - flops) <= flops * 1e-9, f"{kind}: {found} FLOPs instead of {flops}"
    row(f"{kind}, against the target", megabytes / usage.seconds, LEAST_MB_PER_S, "MB/s", 1)
    row(f"{kind}, memory against the limit", usage.peak_mib, MOST_MIB, "MiB", at_most=1)
    return usage.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    size_bytes = parser.parse_args().megabytes * 10**6
    heading("Importing large files")
    for kind, write in (("trace", write_trace), ("sde", write_sde)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "app.prv")
            write(path, size_bytes // 5)
            fifth_s = run(CARMTUI, "import", path, "--store", Path(folder, "store")).seconds
            flops = write(path, size_bytes)
            megabytes = path.stat().st_size / 1e6
            seconds = measure(kind, path, flops, megabytes)
            row(f"{kind}, time against a fifth of the size", seconds, fifth_s, "s", at_most=5.5)
            awk_s = run("awk", *AWK[kind], path).seconds
            row(f"{kind}, against awk", megabytes / seconds, megabytes / awk_s, "MB/s")
            subprocess.run(["gzip", "-1", path], check=True)
            measure(f"gzipped {kind}", path.with_name("app.prv.gz"), flops, megabytes)


if __name__ == "__main__":
    main()
