import dataclasses
import shlex
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carmtui.bench.option_types import Mix
from carmtui.bench.options import OPTIONS, BenchOptions, arguments, options_from
from carmtui.cli.bench import join_lists, options_of
from carmtui.cli.main import load_command
from carmtui.errors import InputError


def parse(line):
    found = load_command("bench").make_context("bench", shlex.split(line)).params
    # Typer turns click's tuples into lists only when it calls the command.
    lists = {o.name: list(found[o.name] or ()) or None for o in OPTIONS if o.many}
    return options_of({o.name: found[o.name] for o in OPTIONS} | lists)


def test_the_list_has_every_field():
    assert [o.name for o in OPTIONS] == [f.name for f in dataclasses.fields(BenchOptions)]


def test_the_carm_tools_spellings():
    line = """venus.conf --name box --test mixedDRAM --inst mul -nr 7 --isa sse avx2 -p dp sp
        -t 1 2 -i -ldst 3 -fpldst 4 --dram_bytes 1000000 --dram_auto -l1 32 -l2 512 -l3 8192
        --no_freq_measure --freq 2.5 -v 1 --plot -out results"""
    options = parse(line)
    assert options == BenchOptions(
        config="venus.conf",
        name="box",
        test="mixedDRAM",
        inst=("mul",),
        num_runs=7,
        isa=("sse", "avx2"),
        precision=("dp", "sp"),
        threads=(1, 2),
        interleaved=True,
        ld_st_ratio=(Mix(3, 1),),
        fp_ld_st_ratio=(Fraction(4),),
        dram_kbytes=1000000,
        dram_auto=True,
        l1_size=32,
        l2_size=512,
        l3_size=8192,
        no_freq_measure=True,
        freq=2.5,
        verbose=1,
        plot=True,
        output="results",
    )
    assert parse(shlex.join(arguments(options))) == options


@pytest.mark.parametrize(
    "lines",
    [
        ("-ops 9", "--num_ops 9", "--num-ops=9"),
        ("-tl1 2 -tl2 4", "--threads_per_l1 2 --threads-per-l2 4"),
        ("-vl 4 -vlmul 2", "--vector_length 4 --vector-lmul 2"),
        ("--dram_bytes 9", "--dram-bytes 9", "--dram_kbytes 9"),
        ("--only_ld", "--only-ld"),
        ("--isa sse avx2", "--isa=sse avx2", "--isa SSE --isa avx2", "--isa sse,avx2 sse"),
        ("a.conf -t 1 2", "-t 1 2 a.conf"),
        ("--test l2", "--test L2"),
    ],
)
def test_spellings_that_mean_the_same(lines):
    assert len({parse(line) for line in lines}) == 1
    assert parse(lines[0]) != BenchOptions()


@pytest.mark.parametrize(
    "option", [o for o in OPTIONS if not o.is_positional], ids=lambda o: o.name
)
def test_every_spelling_reaches_its_option(option):
    command = load_command("bench")
    for spelling in option.spellings:
        words = [spelling] if option.is_switch else [spelling, "2"]
        found = command.make_context("bench", words).params
        assert [name for name, value in found.items() if value] == [option.name]


def test_a_value_is_not_taken_for_a_flag():
    assert join_lists(["--name", "-t", "a", "b"]) == ["--name", "-t", "a", "b"]
    assert parse("--name -t").name == "-t"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--test FP --only_ld", "--only-ld has no effect on --test FP"),
        ("--test L1 --inst mul", "--inst has no effect"),
        ("-fpldst 2", "no effect on --test roofline"),
        ("--test L1 --dram_bytes 4096", "no effect"),
        ("--only_ld --only_st", "exclude each other"),
        ("--only_st -ldst 3", "no effect"),
        ("--isa auto sse", "Give it alone"),
        ("--isa mmx", "usable ISAs are"),
        ("--set_freq", "needs the clock"),
        ("--threads 0", "from 1 to"),
        ("--threads 1.5", "whole number"),
        ("--freq nan", "a number from"),
        ("-ldst 0:0", "loads per store"),
        ("-vlmul 3", "1, 2, 4 or 8"),
        ("--verbose 5", "from 0 to 4"),
        ("--name ''", "some text"),
        ("--test mixedL1 --ai-range 2", "two intensities"),
    ],
)
def test_refusals(line, message):
    with pytest.raises(InputError, match=message):
        parse(line)


def test_the_carm_tools_own_defaults_pass_with_any_test():
    assert parse("--test FP -ldst 2 -fpldst 1 -tl2 2 -l1 0 --dram_bytes 524288").test == "FP"
    assert parse("-ldst 2 --only_ld").only_ld


@given(st.sampled_from([o for o in OPTIONS if not o.is_switch]), st.text() | st.integers().map(str))
def test_any_text_gives_a_value_or_a_message(option, text):
    try:
        options = options_from({option.name: text})
    except InputError as error:
        assert error.cause
    else:
        value = getattr(options, option.name)
        assert option.parse(" ".join(option.words(value))) == value
