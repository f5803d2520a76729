"""Timing many kernels in short, interleaved samples.

Noise only ever slows a sample down, so the best of many short ones is the ceiling. A kernel is
visited several times over the whole run, which keeps a slow spell from deciding any one figure.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from carmtui.bench.goals import Goal
from carmtui.bench.options import BenchOptions
from carmtui.kernels.body import Compute
from carmtui.kernels.dialect import MAX_STREAMS
from carmtui.kernels.harness import Harness, Job
from carmtui.kernels.image import register_image
from carmtui.kernels.outline import Kernel, generate

_SAMPLE_S = 0.0005  # far above the timer's cost, and mostly between two timer interrupts
_SLICE_S = 0.003
_UNEVEN = 0.9948  # streams that lie a power of two apart meet in the same DRAM banks
# An adaptive cache needs some twenty passes to settle on how it keeps a set.
_WARM_UP_PASSES, _WARM_UP_S = 32, 0.003
_LONG_PASS_S = 0.002
_SAMPLES, _LONG_SAMPLES, _DRAM_SAMPLES, _EMULATED_SAMPLES = 24, 10, 16, 3
_DEFAULT_NUM_OPS = 1 << 22
_CALIBRATION_INSTRUCTIONS = 50_000
_CALIBRATION_SLICES = 256
_COMPUTE_BOUND_RATIO = 64
_PAGE_BYTES = 4096
# A modest core, for plans and estimates only.
_GUESSED_BYTES_PER_S = 25e9
_GUESSED_INSTRUCTIONS_PER_S = 6e9


class Sample(NamedTuple):
    seconds: float
    steps: int  # of one thread
    clock_ghz: float | None

    @property
    def steps_per_s(self) -> float:
        return self.steps / self.seconds


_NO_SAMPLE = Sample(math.inf, 0, None)


@dataclass(eq=False)
class Trial:
    """One kernel on one working set."""

    kernel: Kernel
    working_set_bytes: int | None
    steps: int  # in one pass
    work: int  # in one step: bytes for a bandwidth, else FLOPs
    sliced: bool = False  # a pass takes too long, so a sample times only its next part
    steps_per_s: float | None = None  # as far as it is known; it sets the length of a sample
    samples: list[Sample] = field(default_factory=list)
    best: Sample = _NO_SAMPLE

    def add(self, samples: Sequence[Sample]) -> None:
        self.best = max(self.best, *samples, key=lambda sample: sample.steps_per_s)
        self.steps_per_s = self.best.steps_per_s
        self.samples += samples

    @property
    def work_per_s(self) -> float:
        return self.best.steps_per_s * self.work

    @property
    def guessed_pass_s(self) -> float:
        arithmetic = sum(isinstance(instruction, Compute) for instruction in self.kernel.body)
        memory_s = sum(self.kernel.stream_bytes) / _GUESSED_BYTES_PER_S
        return self.steps * max(memory_s, arithmetic / _GUESSED_INSTRUCTIONS_PER_S)


class Contest:
    """The trials of one goal. After each visit the slower half drops out, down to one a set."""

    def __init__(self, goal: Goal, options: BenchOptions) -> None:
        self.goal = goal
        self.trials = _trials(goal, options)
        self.contenders = self.trials
        self._finalists = len({trial.working_set_bytes for trial in self.trials})
        first = self.trials[0]
        pass_s = min(first.guessed_pass_s, 1.5 * _SLICE_S if first.sliced else math.inf)
        is_long = pass_s > _LONG_PASS_S
        usual = _DRAM_SAMPLES if first.sliced else _LONG_SAMPLES if is_long else _SAMPLES
        self.samples_wanted = options.num_runs or (_EMULATED_SAMPLES if options.emulator else usual)
        self.samples_a_visit = 2 if is_long else 3
        self._visit_s = (1 + self.samples_a_visit) * max(pass_s, 1.2 * _SAMPLE_S)

    @property
    def winner(self) -> Trial:
        return self.contenders[0]

    @property
    def samples_left(self) -> int:
        return self.samples_wanted - len(self.winner.samples)

    @property
    def is_decided(self) -> bool:
        """Whether its figure can stand. The remaining samples can only confirm or raise it."""
        return self._has_enough and len(self.contenders) == self._finalists

    @property
    def _has_enough(self) -> bool:
        return len(self.winner.samples) >= self.samples_wanted / 3

    @property
    def seconds_left(self) -> float:
        """A guess, for the progress bar."""
        visits = math.ceil(self.samples_left / self.samples_a_visit)
        rivals = len(self.contenders) - self._finalists
        return self._visit_s * (visits * self._finalists + min(visits, 1.5) * rivals)

    def drop_the_slower_half(self) -> None:
        """Of each working set apart: a cache can take long to find its best way with a set."""
        ranked = sorted(self.contenders, key=lambda trial: trial.work_per_s, reverse=True)
        # A runner-up stays for a while, in case one slow spell put the best kernel behind.
        fewest = 1 if self._has_enough or self._finalists > 1 else 2
        kept = []
        for size_bytes in {trial.working_set_bytes for trial in ranked}:
            rivals = [trial for trial in ranked if trial.working_set_bytes == size_bytes]
            kept += rivals[: max(fewest, math.ceil(len(rivals) / 2)) if self.samples_left else 1]
        self.contenders = [trial for trial in ranked if trial in kept]

    def learn_from(self, point: "Contest") -> None:
        """A mixed kernel that outruns this roof has shown that the ceiling is higher."""
        goal, kernel = self.goal, point.winner.kernel
        is_its_roof = goal.op == point.goal.op if goal.op else goal.mix == point.goal.mix
        if is_its_roof and goal.target == point.goal.target:
            rival = replace(point.winner, work=kernel.flops if goal.op else kernel.bytes)
            if rival.work_per_s > self.winner.work_per_s:
                self.trials = [*self.trials, rival]
                self.contenders = [rival, *self.contenders[1:]]


def _trials(goal: Goal, options: BenchOptions) -> list[Trial]:
    kernels = [generate(spec) for spec in goal.specs]
    if not goal.working_sets:
        operations = options.num_ops or _DEFAULT_NUM_OPS
        return [Trial(k, None, math.ceil(operations / k.flops), k.flops) for k in kernels]
    # Far above the ridge the set makes no difference, and the larger ones take long.
    sets = goal.working_sets[:1] if goal.ratio >= _COMPUTE_BOUND_RATIO else goal.working_sets
    sliced = goal.level == "DRAM" and goal.role != "curve"
    return [
        Trial(
            kernel,
            size_bytes,
            steps=math.ceil(size_bytes / sum(kernel.stream_bytes)),
            work=kernel.flops if goal.op else kernel.bytes,
            sliced=sliced,
        )
        for size_bytes in sets
        for kernel in kernels
    ]


class Layout:
    """Each thread's buffer: the working sets, which all start at 0, then the register images."""

    def __init__(self, contests: Iterable[Contest]) -> None:
        trials = [trial for contest in contests for trial in contest.trials]
        largest = max(trial.steps * sum(trial.kernel.stream_bytes) for trial in trials)
        images = {trial.kernel.spec: register_image(trial.kernel) for trial in trials}
        self.image_out = _whole_pages(largest) + MAX_STREAMS * _PAGE_BYTES
        stride = _whole_pages(max(map(len, images.values())))
        self.images = {
            image: self.image_out + number * stride
            for number, image in enumerate(dict.fromkeys(images.values()), 1)
        }
        self.buffer_bytes = self.image_out + (len(self.images) + 1) * stride
        self._image_in = {spec: self.images[image] for spec, image in images.items()}

    def job(self, kernel: Kernel, start: int, steps: int, passes: int) -> Job:
        streams = []
        for stream_bytes in kernel.stream_bytes:
            streams.append(start)
            start += _whole_pages(steps * stream_bytes)
        image_in = self._image_in[kernel.spec]
        return Job(kernel.spec.name, tuple(streams), steps, passes, image_in, self.image_out)


def _whole_pages(size_bytes: int) -> int:
    return -(-size_bytes // _PAGE_BYTES) * _PAGE_BYTES


class Sampler:
    def __init__(self, harness: Harness, layout: Layout, threads: int) -> None:
        self._harness, self._layout = harness, layout
        # Many threads leave a barrier some microseconds apart.
        self._sample_s = _SAMPLE_S * (1 if threads <= 8 else 4)
        self._cursor = 0.0  # how far the slices have come through the DRAM working set
        for image, offset in layout.images.items():
            harness.write(offset, image)

    def visit(self, contests: Sequence[Contest]) -> None:
        """Warm up each contender and take a few samples of it."""
        fresh = [t for contest in contests for t in contest.contenders if t.steps_per_s is None]
        for trial, (sample,) in self._take([(trial, 1) for trial in fresh]):
            trial.steps_per_s = sample.steps_per_s
        wanted = [
            (trial, min(contest.samples_a_visit, contest.samples_left))
            for contest in contests
            for trial in contest.contenders
        ]
        for trial, samples in self._take(wanted):
            trial.add(samples)
        for contest in contests:
            contest.drop_the_slower_half()

    def _take(self, wanted: Sequence[tuple[Trial, int]]) -> list[tuple[Trial, list[Sample]]]:
        """Before its samples, a trial runs once untimed, to leave the caches as it keeps them."""
        batches = [
            [self._warm_up(trial), *(self._job(trial) for _ in range(count))]
            for trial, count in wanted
        ]
        timings = iter(self._harness.run([job for batch in batches for job in batch]))
        taken = []
        for (trial, _), batch in zip(wanted, batches, strict=True):
            samples = [
                Sample(timing.seconds, job.steps * job.passes, timing.clock_ghz)
                for job, timing in zip(batch, timings, strict=False)
            ]
            taken.append((trial, samples[1:]))
        return taken

    def _warm_up(self, trial: Trial) -> Job:
        job = self._job(trial)
        if trial.sliced or trial.steps_per_s is None:
            return job
        affordable = int(_WARM_UP_S * trial.steps_per_s / trial.steps)
        return job._replace(passes=max(job.passes, min(_WARM_UP_PASSES, affordable)))

    def _job(self, trial: Trial) -> Job:
        if trial.sliced:
            return self._next_slice(trial)
        if trial.steps_per_s is None:
            steps_wanted = _CALIBRATION_INSTRUCTIONS / len(trial.kernel.body)
        else:
            steps_wanted = trial.steps_per_s * self._sample_s
        return self._layout.job(trial.kernel, 0, trial.steps, math.ceil(steps_wanted / trial.steps))

    def _next_slice(self, trial: Trial) -> Job:
        """All trials go round one set in one direction, so none finds its slice still cached."""
        assert trial.working_set_bytes
        fitting = trial.steps / (trial.steps_per_s * _SLICE_S) if trial.steps_per_s else None
        most = min(fitting or _CALIBRATION_SLICES, trial.steps)
        slices = 1 << max(0, math.floor(math.log2(most)))
        index = math.ceil(self._cursor * slices) % slices
        self._cursor = (index + 1) / slices
        start = trial.working_set_bytes * index // slices // _PAGE_BYTES * _PAGE_BYTES
        steps = math.ceil(trial.steps // slices * _UNEVEN)
        return self._layout.job(trial.kernel, start, steps, 1)
