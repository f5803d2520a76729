"""Small files in the tools' layouts, for what no real sample shows."""

MIX_START = """\
# Mix output version 10
# Starting tid 0,  OS-TID 100
# EMIT_IMAGE_ADDRESSES
#
{program}    000000400000  00000040236f
# END_IMAGE_ADDRESSES
"""
COUNTER_LABELS = """\
EVENT_TYPE
7  44000001 FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE [unlike PAPI_LD_INS]
7  45000001 FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE [absolute]
7  44000002 MEM_INST_RETIRED:ALL_LOADS [Loads]
7  44000003 MEM_INST_RETIRED:ALL_STORES [Stores]
7  41999999 Active hardware counter set

EVENT_TYPE
0    60000019    User function
VALUES
0   End
1   outer
2   inner
"""
VECTORS, LOADS, STORES, FUNCTION, SET = 44000001, 44000002, 44000003, 60000019, 41999999


def histogram(title, rows):
    lines = "".join(f"{name:60}{count:12}\n" for name, count in rows.items())
    return f"# {title}\n#\n#   iform   count\n#\n{lines}*total {sum(rows.values()):60}\n"


def mix(rows, program="/home/u/app"):
    whole = histogram("$global-dynamic-counts", rows)
    return MIX_START.format(program=program) + whole + "# END_GLOBAL_DYNAMIC_STATS\n"


def trace(duration, records):
    """Each record is (task, time, {type: value})."""
    lines = [f"#Paraver (01/02/2024 at 10:30):{duration}_ns:1(2):1:2(1:1,1:1)\n"]
    for task, time, pairs in records:
        events = ":".join(f"{kind}:{value}" for kind, value in pairs.items())
        lines.append(f"2:{time % 2 + 1}:1:{task}:1:{time}:{events}\n")
    return "".join(lines)
