# SPDX-License-Identifier: GPL-2.0

TOP := ../../..
BUILD := $(TOP)/build

CFLAGS ?= -O2 -g
override CPPFLAGS += -D_GNU_SOURCE -I$(TOP)/include/uapi
override CFLAGS += -std=gnu11 -pthread -Wall -Wextra -Wshadow -Werror
override CFLAGS += -Wno-unused-parameter -Wno-missing-field-initializers
override LDLIBS += -lrdmacm -libverbs

$(BUILD)/wirepeer: $(wildcard *.c *.h) Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)
