# `make` builds and analyses every step, then draws the path. See docs/tutorial.md.
CARMTUI ?= carmtui
N ?= 1536
BUILD ?= build

STEPS = 1-naive 2-reordered 3-vectorised 4-blocked 5-tiled 6-threaded
SCALAR = -O2 -fno-tree-vectorize
NATIVE = -O3 -march=native $(if $(filter x86_64,$(shell uname -m)),-mprefer-vector-width=512)

.PHONY: path programs pictures clean

path: programs
	set -e; for step in $(STEPS); do $(CARMTUI) analyze --app-name $$step -- $(BUILD)/$$step $(N); done
	$(CARMTUI) compare $(STEPS) --point dgemm

programs: $(addprefix $(BUILD)/,$(STEPS))

# The tutorial's pictures, from the runs of `make path`.
IMAGES = ../../docs/images
pictures: programs
	$(CARMTUI) compare $(STEPS) --point dgemm --force -o $(IMAGES)/dgemm-path.svg
	$(CARMTUI) analyze --app-name 3-simulated --cache-sim -- $(BUILD)/3-vectorised $(N)
	$(CARMTUI) plot 3-simulated --model hierarchical --force -o $(IMAGES)/dgemm-levels.svg

$(BUILD)/1-naive: naive.c
$(BUILD)/2-reordered $(BUILD)/3-vectorised: reordered.c
$(BUILD)/4-blocked: blocked.c
$(BUILD)/5-tiled $(BUILD)/6-threaded: tiled.c

FLAGS = $(NATIVE)
$(BUILD)/1-naive $(BUILD)/2-reordered: FLAGS = $(SCALAR)
$(BUILD)/6-threaded: FLAGS = $(NATIVE) -fopenmp

$(addprefix $(BUILD)/,$(STEPS)): main.c dgemm.h
	@mkdir -p $(BUILD)
	$(CC) -g $(FLAGS) $(shell $(CARMTUI) roi --cflags) $(filter %.c,$^) -o $@

clean:
	$(RM) -r $(BUILD)
