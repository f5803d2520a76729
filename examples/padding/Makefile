# `make` analyses the program before and after the padding that its verdict asks for.
CFLAGS ?= -O2 -g
CARMTUI ?= carmtui
ROI := $(shell $(CARMTUI) roi --cflags)

.PHONY: compare clean

compare: plain padded
	$(CARMTUI) analyze --cache-sim -- ./plain
	$(CARMTUI) analyze --cache-sim -- ./padded
	$(CARMTUI) compare plain padded

plain: columns.c
	$(CC) $(CFLAGS) $(ROI) $< -o $@

# 8 doubles are 64 bytes.
padded: columns.c
	$(CC) $(CFLAGS) $(ROI) -DPAD=8 $< -o $@

clean:
	rm -f plain padded
