# SPDX-License-Identifier: GPL-2.0

TOP := ../..
CFLAGS ?= -O2 -g -Wall -Wextra

$(TOP)/build/traffic: traffic.c $(TOP)/include/uapi/linux/sdp.h
	mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I$(TOP)/include/uapi $(CPPFLAGS) $(CFLAGS) \
		$(LDFLAGS) -o $@ $<
