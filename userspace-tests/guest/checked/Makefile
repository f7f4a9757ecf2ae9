# SPDX-License-Identifier: GPL-2.0

TOP := ../../..
BUILD := $(TOP)/build
HARNESS := ../../socket/harness

SOURCES := $(wildcard *.c) $(filter-out %/runner.c,$(wildcard $(HARNESS)/*.c))

CFLAGS ?= -O2
override CPPFLAGS += -D_GNU_SOURCE -I$(TOP)/include/uapi
override CFLAGS += -std=gnu11 -pthread -g -Wall -Wextra -Wshadow -Werror
# Of the harness we want the helpers, and not what needs its runner.
override CFLAGS += -ffunction-sections
override LDFLAGS += -no-pie -Wl,--gc-sections

$(BUILD)/checked-traffic: $(SOURCES) $(wildcard *.h $(HARNESS)/*.h) \
		$(TOP)/include/uapi/linux/sdp.h Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(SOURCES)
