# SPDX-License-Identifier: GPL-2.0

TOP := ../../..
BUILD := $(TOP)/build
SHARED := $(addprefix ../wirepeer/,check.c check.h codec.c codec.h \
	link.c link.h)

CFLAGS ?= -O2 -g
override CPPFLAGS += -D_GNU_SOURCE
override CFLAGS += -std=gnu11 -Wall -Wextra -Wshadow -Werror
override LDLIBS += -lrdmacm -libverbs

$(BUILD)/outsider: outsider.c $(SHARED) Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)
