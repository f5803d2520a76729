"""The simulator's rules in plain Python, with no regard for speed."""

from collections import Counter, OrderedDict, defaultdict

LOAD, STORE, STREAM = range(3)
_GOLDEN = 0x9E3779B1
_WORD = (1 << 32) - 1


class Level:
    def __init__(self, geometry, depth, outer, counts):
        self.geometry, self.depth, self.outer, self.counts = geometry, depth, outer, counts
        self.sets = defaultdict(OrderedDict)  # line -> the site that made it dirty, oldest first
        self.shadow = OrderedDict()
        self.seen = set()

    def lines(self, address, size):
        line_bytes = self.geometry.line_bytes
        return range(address // line_bytes, (address + size - 1) // line_bytes + 1)

    def set_of(self, line):
        sets = self.geometry.sets
        if self.geometry.scattered:
            mixed = (line - line % sets + sets - 1 >> 4) * _GOLDEN & _WORD
            pages = ((mixed ^ mixed >> 15) * _GOLDEN & _WORD) >> 12
            line += pages * 4096 // self.geometry.line_bytes
        return self.sets[line % sets]

    def outer_lines(self, line):
        line_bytes = self.geometry.line_bytes
        return self.outer.lines(line * line_bytes, line_bytes) if self.outer else ()

    def use(self, line, site):
        ways = self.set_of(line)
        if line not in ways:
            kind = "conflict" if line in self.shadow else "capacity"
            self.counts[site, self.depth, kind if line in self.seen else "compulsory"] += 1
            if len(ways) == self.geometry.ways:
                self.write_back(*ways.popitem(last=False))
            for outer_line in self.outer_lines(line):
                self.outer.use(outer_line, site)
            ways[line] = None
        ways.move_to_end(line)
        self.seen.add(line)
        self.shadow[line] = None
        self.shadow.move_to_end(line)
        if len(self.shadow) > self.geometry.lines:
            self.shadow.popitem(last=False)

    def write(self, line, site):
        ways = self.set_of(line)
        if line not in ways:
            self.write_back(line, site)
        elif ways[line] is None:
            ways[line] = site

    def write_back(self, line, writer):
        if writer is not None:
            self.counts[writer, self.depth, "write_backs"] += 1
            for outer_line in self.outer_lines(line):
                self.outer.write(outer_line, writer)

    def drop(self, address, size):
        for line in self.lines(address, size):
            self.shadow.pop(line, None)
            self.write_back(line, self.set_of(line).pop(line, None))
        if self.outer:
            self.outer.drop(address, size)

    def flush(self):
        for ways in self.sets.values():
            for line, writer in ways.items():
                self.write_back(line, writer)
        if self.outer:
            self.outer.flush()


def simulate(caches, trace):
    """Counts by (site, level, kind) for accesses of (address, bytes, kind, site)."""
    counts = Counter()
    first = None
    for depth in reversed(range(len(caches))):
        first = Level(caches[depth], depth, first, counts)
    for address, size, kind, site in trace:
        counts[site, 0, "accesses"] += len(first.lines(address, size))
        if kind == STREAM:
            counts[site, 0, "streamed_bytes"] += size
            first.drop(address, size)
            continue
        for line in first.lines(address, size):
            first.use(line, site)
            if kind == STORE:
                first.write(line, site)
    first.flush()
    return counts
