# SPDX-License-Identifier: GPL-2.0
#
# What lets sdpctl's tests stand in for hardware.

BUILD ?= ../../../build
CFLAGS ?= -O2 -g

OUT := $(BUILD)/programs
SDPCTL := ../../../tools/sdpctl
compile = mkdir -p $(OUT) && $(CC) -std=gnu11 -Wall -Wextra -D_GNU_SOURCE \
	-I../../../include/uapi $(CFLAGS) -o $@ $(filter %.c,$^)

.PHONY: all
all: $(OUT)/addresses.so $(OUT)/dcb.so $(OUT)/verdict

$(OUT)/%.so: %.c
	$(compile) -shared -fPIC

$(OUT)/verdict: verdict.c $(SDPCTL)/bench/verdict.c $(SDPCTL)/common/text.c \
		$(wildcard $(SDPCTL)/*/*.h)
	$(compile)
