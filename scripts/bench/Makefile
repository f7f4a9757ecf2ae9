# SPDX-License-Identifier: GPL-2.0

TOP := ../..
CFLAGS ?= -O2 -g -Wall -Wextra
SHARED := $(addprefix $(TOP)/tools/traffic/,clock.c flow.c transport.c traffic.h)

$(TOP)/build/traffic: $(wildcard traffic/*) $(SHARED) \
		      $(TOP)/include/uapi/linux/sdp.h
	mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I$(TOP)/include/uapi $(CPPFLAGS) $(CFLAGS) \
		$(LDFLAGS) -o $@ $(filter %.c,$^) -pthread -lrdmacm
