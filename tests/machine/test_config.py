import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carmtui.errors import InputError
from carmtui.machine.config import CacheConfig, MachineConfig, with_cache_sizes
from carmtui.machine.config_file import config_text, load_config, save_config, shipped_configs
from carmtui.machine.config_syntax import parse_config, tomllib
from carmtui.machine.detect import describe_machine, detect_config, detect_machine
from tests.machine import topologies as real

VENUS = MachineConfig(
    name="venus",
    caches=(
        CacheConfig("L1", 32 << 10),
        CacheConfig("L2", 1 << 20),
        CacheConfig("L3", 25344 << 10, size_is_total=True),
    ),
)


@pytest.mark.parametrize(
    "content",
    [
        b"name=venus\nl1_cache=32\nl2_cache=1024\nl3_cache=25344",
        b"\xef\xbb\xbfname=venus\r\nl1_cache=32\r\n\r\nl2_cache=1024\r\nl3_cache=25344\r\n",
        b"name=venus\rl1_cache=32\rl2_cache=1024\rl3_cache=25344\r",
        b"# ours\n Name = venus # n\n\tL3_CACHE = 25344#all\nL1 cache= 32 KB\n; x\nl2-cache =1MiB",
        b'name = "venus"\nl1_cache = "32"\nl2_cache = 1024.0\nl3_cache = 24.75 MiB',
    ],
)
def test_a_carm_tool_file_as_people_type_it(tmp_path, content):
    (tmp_path / "venus.conf").write_bytes(content)
    assert load_config(tmp_path / "venus.conf") == VENUS


@pytest.mark.parametrize(
    "text",
    [
        '[L1]\nsize = "64 KiB"\nways = 4\nline_size = 256',
        "[ l1 ] # data\nSize=64k\nWAYS = '4'\nLine Size = 256 B",
        'L1 = { size = "64KiB", ways = 4, line_size = 256 }',
        'L1.size = "65536 bytes"\nL1.ways = 4\n"L1".line-size = 256',
    ],
)
def test_toml_as_people_type_it(text):
    assert parse_config(text, "x").caches == (CacheConfig("L1", 65536, 4, 256),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name=x\n\nl4_cache=1", "line 3: unknown key 'l4_cache'"),
        ("[L1]\nsize=32K\nassoc=8", "line 3: unknown key 'assoc' in [L1]"),
        ("[L9]", "line 1: unknown table [L9]"),
        ("l1_cache=-32", "line 1: '-32' is not a size"),
        ("l1_cache=", "line 1: '' is not a size"),
        ("l1_cache=0", "line 1: an L1 of 0 B is impossible"),
        ("l1_cache=32768", "line 1: an L1 of 32 MiB is impossible"),
        ("l3_cache=25,344", "line 1: '25,344' is not a size"),
        ("l3_cache=25.344", "line 1: '25.344' is no whole number"),
        ("l2_cache=16\nl1_cache=32", "line 1: an L2 of 16 KiB must be larger than the L1"),
        ("l1_cache=32\nl1_cache=48", "line 2: l1_cache was already set on line 1"),
        ("[L2]\nsize=1024", "line 2: the size 1024 has no unit"),
        ("[L1]\nways=8", "line 2: L1 has no size"),
        ("[L1]\nsize=32K\nways=7\nline_size=64", "line 2: an L1 of 32 KiB is not a multiple"),
        ("[L1]\nsize=32K\nline_size=48", "line 3: line_size must be a power of two"),
        ("cores=4\n[L2]\nsize=1M\nshared_by=8", "line 4: l2.shared_by must be from 1 to 4"),
        ("arch=sparc", "line 1: unknown arch"),
        ('name="open', "line 1: cannot read"),
        ("l1_cache 32", "line 1: expected 'key = value'"),
        ("# nothing", "no settings"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(InputError) as caught:
        parse_config(text, "x.conf")
    assert message in caught.value.cause
    assert caught.value.cause.startswith("x.conf")


@given(
    st.lists(st.sampled_from([*"\n\n=[]{}\"'#. -", "L1", "size", "32K", "0", "l3_cache", "name"]))
)
def test_any_text_parses_or_is_refused(pieces):
    try:
        assert isinstance(parse_config("".join(pieces), "x"), MachineConfig)
    except InputError as error:
        assert error.cause.startswith("x")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\xff\xfen\0", "not UTF-8"), (b"#" * (2 << 20), "over 1 MiB")],
    ids=["utf-16", "large"],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "x")


@given(name=st.text(min_size=1), suffix=st.sampled_from([".conf", ".toml"]))
def test_any_name_survives_saving(tmp_path_factory, name, suffix):
    path = tmp_path_factory.getbasetemp() / f"named{suffix}"
    config = MachineConfig(name=name, caches=VENUS.caches)
    save_config(config, path, force=True)
    assert load_config(path) == config


@pytest.mark.parametrize("suffix", [".conf", ".toml"])
@pytest.mark.parametrize("name", [real.XEON, real.EPYC, real.KUNPENG, real.HYBRID, real.OFFLINE])
def test_a_saved_machine_changes_nothing_when_loaded(root_of, machine_of, tmp_path, name, suffix):
    save_config(detect_config(root=root_of(name)), tmp_path / f"saved{suffix}")
    assert detect_machine(load_config(tmp_path / f"saved{suffix}"), root_of(name)) == machine_of(
        name
    )


@pytest.mark.parametrize("name", shipped_configs())
def test_shipped_files_are_toml_and_round_trip(name):
    config = load_config(name.upper())
    assert tomllib.loads(shipped_configs()[name].read_text())["name"] == config.name == name
    assert parse_config(config_text(config), name) == config
    assert tomllib.loads(config_text(config))["cores"] == config.cores


@pytest.mark.parametrize(
    ("name", "sample"),
    [("epyc-7451", real.EPYC), ("xeon-6230", real.XEON), ("visionfive2", real.VISIONFIVE)],
)
def test_shipped_files_match_the_real_machines(root_of, name, sample):
    assert load_config(name).caches == detect_config(root=root_of(sample)).caches


def test_a_total_l3_is_divided_among_the_slices(root_of):
    config = with_cache_sizes(None, None, None, 64 << 10)
    l1, _, l3 = detect_machine(config, root_of(real.EPYC)).caches
    assert (l1.size_bytes, l3.size_bytes, l3.instances) == (32 << 10, 4 << 20, 16)


def test_size_options_are_checked_like_a_file():
    with pytest.raises(InputError, match="must be larger than the L1"):
        with_cache_sizes(VENUS, 2048, None, None)


def test_a64fx_by_name():
    machine = describe_machine(load_config("a64fx"))
    assert [(c.size_bytes, c.ways, c.line_bytes, c.instances) for c in machine.caches] == [
        (64 << 10, 4, 256, 48),
        (8 << 20, 16, 256, 4),
    ]


def test_the_command_saves_and_never_overwrites(carmtui, tmp_path):
    path = tmp_path / "mine.toml"
    first = carmtui("machine", "a64fx", "-o", path, "--json")
    assert json.loads(first.stdout)["cores"] == 48
    assert load_config(path).caches == load_config("a64fx").caches
    assert carmtui("machine", "-o", path).returncode == 2
    assert load_config(path).name == "a64fx"


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(InputError, match="a64fx"):
        load_config("fugaku")
