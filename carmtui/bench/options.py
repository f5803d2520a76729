"""Every option of a benchmark. The command line and the app's form are both made from this list."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from carmtui.bench.option_types import Mix, Option, fraction, mix, real, text, whole
from carmtui.errors import InputError
from carmtui.kernels.isas import ARCH_OF_ISA
from carmtui.kernels.spec import ELEMENT_BYTES

LEVELS = ("L1", "L2", "L3", "DRAM")
MIXED_TESTS = tuple(f"mixed{level}" for level in LEVELS)
TESTS = ("roofline", "FP", *LEVELS, "MEM", *MIXED_TESTS)


@dataclass(frozen=True, kw_only=True)
class BenchOptions:
    """None, or an empty list, leaves the choice to carmtui. `OPTIONS` explains each field."""

    config: str | None = None
    test: str = "roofline"
    name: str | None = None
    isa: tuple[str, ...] = ("auto",)
    precision: tuple[str, ...] = ("dp",)
    threads: tuple[int, ...] = (1,)
    interleaved: bool = False
    inst: tuple[str, ...] = ()
    ld_st_ratio: tuple[Mix, ...] = ()
    only_ld: bool = False
    only_st: bool = False
    fp_ld_st_ratio: tuple[Fraction, ...] = ()
    ai_range: tuple[float, ...] = ()
    num_ops: int | None = None
    num_runs: int | None = None
    vector_length: int | None = None
    vector_lmul: int | None = None
    l1_size: int | None = None
    l2_size: int | None = None
    l3_size: int | None = None
    threads_per_l1: int | None = None
    threads_per_l2: int | None = None
    l3_kbytes: int | None = None
    dram_kbytes: int | None = None
    dram_auto: bool = False
    freq: float | None = None
    no_freq_measure: bool = False
    set_freq: bool = False
    cc: str | None = None
    emulator: str | None = None
    dry_run: bool = False
    plot: bool = False
    output: str | None = None
    verbose: int = 2

    @property
    def levels(self) -> tuple[str, ...]:
        """Those that get a roof."""
        if self.test == "roofline":
            return LEVELS
        return tuple(level for level in LEVELS if level == self.test.removeprefix("mixed"))

    @property
    def is_mixed(self) -> bool:
        return self.test in MIXED_TESTS


def _tests_of(*levels: str) -> tuple[str, ...]:
    return ("roofline", *levels, *(f"mixed{level}" for level in levels))


_MEMORY_TESTS = (*_tests_of(*LEVELS), "MEM")
_DRAM_TESTS = (*_tests_of("DRAM"), "MEM")
_KIB = whole(1, 1 << 40)
_CACHE_KIB = whole(0, 1 << 40)  # the CARM Tool's 0 is "detect it"
_THREADS = whole(1, 1 << 16)
_what = partial(Option, group="What to measure")
_kernel = partial(Option, group="Kernels")
_set = partial(Option, group="Caches and working sets", tests=_MEMORY_TESTS)
_clock = partial(Option, group="Clock")
_tool = partial(Option, group="Tools and output")

# fmt: off
OPTIONS = (
    _what("config", "Configuration", convert=text, metavar="CONFIG",
          help="A machine's .conf or .toml file, or the name of a shipped one."),
    _what("test", "Test", choices=TESTS, metavar="TEST",
          help="All roofs, one roof, the bandwidth curve (MEM), or mixed kernels as points."),
    _what("name", "Name", convert=text, metavar="NAME",
          help="The machine's name in the results. Default: the file's, else the host's."),
    _what("isa", "ISAs", choices=("auto", *ARCH_OF_ISA), many=True, metavar="ISA",
          help="Instruction sets; auto is all that run here. avx is 256 bits without FMA."),
    _what("precision", "Precisions", choices=tuple(ELEMENT_BYTES), many=True, metavar="TYPE",
          aliases=("-p",), help="Data types: double, single, bfloat16, or integers."),
    _what("threads", "Threads", convert=_THREADS, many=True, aliases=("-t",),
          help="Thread counts, on physical cores first. Several also give a scaling plot."),
    _what("interleaved", "Interleave NUMA nodes", aliases=("-i",),
          help="Deal the threads to the NUMA nodes in turn, instead of filling one first."),

    _kernel("inst", "Operations", choices=("add", "mul", "div", "fma", "fma+add", "mul+add"),
            many=True, metavar="OP", tests=("roofline", "FP", *MIXED_TESTS),
            help="Operations to measure beside FMA. Default: add and fma+add; mixed tests: add."),
    _kernel("ld_st_ratio", "Loads per store", convert=mix, many=True, metavar="N[:M]",
            aliases=("-ldst",), tests=_MEMORY_TESTS,
            help="Loads to stores. Default: 2:1, 1:1, 1:0 and 0:1; MEM and mixed tests: 2:1."),
    _kernel("only_ld", "Only loads", tests=_MEMORY_TESTS, help="Loads and no stores."),
    _kernel("only_st", "Only stores", tests=_MEMORY_TESTS, help="Stores and no loads."),
    _kernel("fp_ld_st_ratio", "Arithmetic per group", convert=fraction, many=True,
            metavar="N[/M]", aliases=("-fpldst",), tests=MIXED_TESTS,
            help="Arithmetic instructions to each group of loads and stores. Default: a sweep."),
    _kernel("ai_range", "Intensity range", convert=real(0.001, 256), many=True, metavar="AI",
            tests=MIXED_TESTS, help="The sweep's lowest and highest intensity, in FLOP/byte."),
    _kernel("num_ops", "Operations a pass", convert=whole(1, 10**10), aliases=("-ops",),
            tests=("roofline", "FP"),
            help="Operations in one pass of a compute kernel, rounded up to whole loop bodies."),
    _kernel("num_runs", "Samples", convert=whole(1, 10**5), aliases=("-nr",),
            help="Timed samples for each figure. Default: 24, or fewer where each is long."),
    _kernel("vector_length", "Vector length", convert=whole(1, 2048), aliases=("-vl",),
            help="For SVE and RVV: dp elements to a register (sp, with only sp). Default: all."),
    _kernel("vector_lmul", "RVV LMUL", convert=whole(1, 8), aliases=("-vlmul",),
            help="For RVV: 1, 2, 4 or 8 registers to a group."),

    _set("l1_size", "L1 size", convert=_CACHE_KIB, metavar="KIB", aliases=("-l1",),
         help="The size of one L1 data cache."),
    _set("l2_size", "L2 size", convert=_CACHE_KIB, metavar="KIB", aliases=("-l2",),
         help="The size of one L2 cache."),
    _set("l3_size", "L3 size", convert=_CACHE_KIB, metavar="KIB", aliases=("-l3",),
         help="The size of all L3 caches together."),
    _set("threads_per_l1", "Threads per L1", convert=_THREADS, aliases=("-tl1",),
         tests=_tests_of("L1"), help="The L1 set is half the cache, divided by this."),
    _set("threads_per_l2", "Threads per L2", convert=_THREADS, aliases=("-tl2",),
         tests=_tests_of("L2"), help="The L2 set is the cache divided by this, and at most half."),
    _set("l3_kbytes", "L3 set", convert=_KIB, metavar="KIB", aliases=("--l3_bytes",),
         tests=_tests_of("L3"), help="The L3 working set of all threads together."),
    _set("dram_kbytes", "DRAM set", convert=_KIB, metavar="KIB", tests=_DRAM_TESTS,
         aliases=("--dram-bytes", "--dram_bytes"),
         help="The DRAM working set of all threads together. Default: it outgrows the caches."),
    _set("dram_auto", "Grow the DRAM set", tests=_DRAM_TESTS,
         help="Enlarge the given DRAM working set until it outgrows the caches."),

    _clock("freq", "Clock", convert=real(0.01, 10), metavar="GHZ",
           help="The expected clock. A measured clock that differs from it is reported."),
    _clock("no_freq_measure", "Do not measure the clock",
           help="Take per-cycle figures from --freq; without it, leave them unknown."),
    _clock("set_freq", "Set the clock",
           help="Hold the CPUs at --freq while measuring. Needs write access to cpufreq."),

    _tool("cc", "Compiler", convert=text, metavar="CC",
          help="The C compiler, or a cross compiler for --emulator. Default: CC, else cc."),
    _tool("emulator", "Emulator", convert=text, metavar="'CMD ARGS'",
          help="Run the kernels under this. Such roofs are marked, and no verdict uses them."),
    _tool("dry_run", "Dry run", help="Write the kernels' assembly to files, and measure nothing."),
    _tool("plot", "Write SVG", help="Also write the plots as SVG files."),
    _tool("output", "Output folder", convert=text, metavar="DIR", aliases=("-out",),
          help="Write the CARM Tool's CSV here, and the SVG or assembly (default: carm_results)."),
    _tool("verbose", "Verbosity", convert=whole(0, 4), metavar="0..4", aliases=("-v",),
          help="0 errors, 1 progress and notes, 2 results, 3 the plan, 4 every kernel tried."),
)
# fmt: on
DEFAULTS = BenchOptions()


def options_from(typed: Mapping[str, str | bool | None]) -> BenchOptions:
    """From each option's name and what was typed for it; a switch is a bool. Raises `InputError`.

    What depends on the machine is checked by `plan.preview` and before measuring.
    """
    values = {
        option.name: value if option.is_switch else option.parse(str(value))
        for option in OPTIONS
        if (value := typed.get(option.name)) is not None
    }
    options = BenchOptions(**values)  # type: ignore[arg-type]
    check_options(options)
    return options


def given(options: BenchOptions) -> list[Option]:
    return [o for o in OPTIONS if getattr(options, o.name) != getattr(DEFAULTS, o.name)]


def arguments(options: BenchOptions) -> list[str]:
    """What follows `carmtui bench` to get these options."""
    found: list[str] = []
    for option in given(options):
        words = [] if option.is_switch else option.words(getattr(options, option.name))
        if option.is_positional:
            found += [f"./{word}" if word.startswith("-") else word for word in words]
        else:
            found += [option.flag, *words]
    return found


def command_line(options: BenchOptions) -> str:
    return shlex.join(["carmtui", "bench", *arguments(options)])


# Scripts for the CARM Tool often spell these out, whatever the test.
_CARM_TOOL_DEFAULTS = {
    "inst": ("add",),
    "ld_st_ratio": (Mix(2, 1),),
    "fp_ld_st_ratio": (1,),
    "num_ops": 32768,
    "dram_kbytes": 524288,
    "threads_per_l1": 1,
    "threads_per_l2": 2,
    "l1_size": 0,
    "l2_size": 0,
    "l3_size": 0,
}


def idle_options(options: BenchOptions) -> dict[Option, str]:
    """Those that were given and that nothing would use, each with a sentence that says so."""
    counts_loads = options.is_mixed and all(mix.loads for mix in options.ld_st_ratio)
    overrules_ratio = options.only_st or (options.only_ld and not counts_loads)
    idle = {}
    for option in given(options):
        if not option.applies_to(options.test):
            idle[option] = f"{option.flag} has no effect on --test {options.test}."
        elif option.name == "ld_st_ratio" and overrules_ratio:
            idle[option] = f"{option.flag} has no effect with --only-ld or --only-st."
    return idle


def check_options(options: BenchOptions) -> None:
    """Refuse options that contradict each other, or that would do nothing."""
    for option, problem in idle_options(options).items():
        if getattr(options, option.name) != _CARM_TOOL_DEFAULTS.get(option.name):
            raise InputError(problem, "Leave it out.")
    for is_wrong, problem in _conflicts(options):
        if is_wrong:
            raise InputError(problem)


def _conflicts(o: BenchOptions) -> list[tuple[bool, str]]:
    is_range = len(o.ai_range) == 2 and o.ai_range[0] < o.ai_range[1]
    # fmt: off
    return [
        (o.only_ld and o.only_st,
         "--only-ld and --only-st exclude each other. For both roofs: --ld-st-ratio 1:0 0:1"),
        ("auto" in o.isa and len(o.isa) > 1,
         "--isa auto already means every ISA here. Give it alone, or name the ISAs."),
        (bool(o.ai_range) and not is_range,
         "--ai-range takes two intensities, the lower one first."),
        (bool(o.ai_range and o.fp_ld_st_ratio),
         "--ai-range and --fp-ld-st-ratio both choose the intensities. Leave one out."),
        (o.is_mixed and any("+" in op for op in o.inst),
         "A mixed kernel has one operation: add, mul, div or fma."),
        (o.vector_lmul not in (None, 1, 2, 4, 8), "--vector-lmul must be 1, 2, 4 or 8."),
        (o.set_freq and o.freq is None, "--set-freq needs the clock to set: add --freq GHZ."),
        (bool(o.emulator) and (o.set_freq or o.freq is not None),
         "--freq and --set-freq have no effect under --emulator, which has no real clock."),
        (o.dry_run and (o.plot or o.set_freq),
         "--plot and --set-freq have no effect on a dry run, which measures nothing."),
    ]
    # fmt: on
