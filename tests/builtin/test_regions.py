import pytest

from carmtui.analyzers.builtin.requests import Requests
from tests.analyzers.programs import build
from tests.builtin.counting import PROGRAMS, Counted

# The FLOPs of the program, and of each of its regions.
CASES = {
    "nested": (6111, {"outer": 5110, "inner": 1100, "recursive": 5000}),
    "bare_marks": (1111, {"roi": 10}),
    "openmp_pool": (66_603, {"outer": 6600, "inner": 6000}),
    "openmp_sections": (1110, {"left": 10, "right": 1000}),
    "spinning_pool": (2000, {"odd": 1000}),
    "pool_with_inner_regions": (2_000_000, {"outer": 2_000_000, "inner": 2_000_000}),
    "threads_born_inside": (2_500_000, {"outer": 2_500_000, "inner": 2_000_000}),
    "beside_the_main_thread": (1_500_000, {"main": 500_000, "inner": 1_000_000}),
    "opened_by_all": (302, {"shared": 300}),
    "two_teams": (401, {"one": 200, "other": 200}),
    "children": (1010, {"starting": 1000}),
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("regions"), PROGRAMS / "regions.c", "-O1", "-fopenmp")


@pytest.mark.parametrize("case", CASES)
def test_attribution(program, case):
    counted = Counted(program, case)
    names = set().union(*(tally.regions for tally in counted.counts.tallies))
    regions = {name: counted.flops(name, program) for name in names}
    assert (counted.flops(module=program), regions) == CASES[case]


def test_a_region_stops_the_program_only_when_it_is_new(program, monkeypatch):
    served, serve = [], Requests.serve
    monkeypatch.setattr(Requests, "serve", lambda *given: served.append(1) or serve(*given))
    assert Counted(program, "repeated", 1_000_000).flops("short") == 1_000_000
    assert len(served) < 2000


def test_a_thread_gets_the_work_of_a_librarys_pool_but_not_of_its_sibling(tmp_path):
    library = """
    static pthread_barrier_t barrier;
    static void meet(void) { pthread_barrier_wait(&barrier); }
    static void *serve(void *unused) { for (;;) { meet(); ADD(100); meet(); } }
    void compute(void) { meet(); meet(); }
    void start_pool(void) {
        pthread_t worker;
        pthread_barrier_init(&barrier, 0, 2);
        pthread_create(&worker, 0, serve, 0);
    }
    """
    source = """
    void compute(void), start_pool(void);
    static pthread_barrier_t barrier;
    static void meet(void) { pthread_barrier_wait(&barrier); }
    static void *sibling(void *unused) { meet(); meet(); ADD(10); meet(); return 0; }
    static void *caller(void *unused) {
        meet();
        carm_region_begin("call");
        meet(), compute(), meet();
        carm_region_end("call");
        return 0;
    }
    int main(void) {
        pthread_t one, other;
        start_pool(), compute();
        pthread_barrier_init(&barrier, 0, 2);
        pthread_create(&one, 0, sibling, 0), pthread_create(&other, 0, caller, 0);
        pthread_join(one, 0), pthread_join(other, 0);
        compute();
    }
    """
    pool = build(tmp_path, library, "-shared", "-fPIC", name="libsomeblas.c")
    counted = Counted(build(tmp_path, source, pool))
    assert (counted.flops(), counted.flops("call")) == (310, 100)
