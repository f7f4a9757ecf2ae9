# SPDX-License-Identifier: GPL-2.0

TOP := ../..
CFLAGS ?= -O2 -g -Wall -Wextra
SHARED := $(wildcard $(TOP)/tools/traffic/*)
COMPILE = mkdir -p $(@D) && $(CC) -D_GNU_SOURCE -I$(TOP)/include/uapi \
	$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)

.PHONY: all
all: $(TOP)/build/traffic $(TOP)/build/smc-preload.so

$(TOP)/build/traffic: $(wildcard timed/*) $(SHARED) \
		      $(TOP)/include/uapi/linux/sdp.h
	$(COMPILE) -pthread -lrdmacm -libverbs

$(TOP)/build/smc-preload.so: smc-preload.c
	$(COMPILE) -shared -fPIC
