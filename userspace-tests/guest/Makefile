# SPDX-License-Identifier: GPL-2.0
#
# TCP programs for the tests of libsdp and sdpctl, each linked both ways, and a
# foreign RDMA server for those of the fallback.

BUILD ?= ../../build
CFLAGS ?= -O2 -g

OUT := $(BUILD)/programs
compile = $(CC) -std=gnu11 -Wall -Wextra -D_GNU_SOURCE -I../../include/uapi \
	-pthread $(CFLAGS) -o $@ $<
go = GOCACHE=$(abspath $(BUILD))/obj/go go build -ldflags=-s -o $@ $<

.PHONY: all
all: $(foreach name,calls go-echo,$(OUT)/$(name)-static $(OUT)/$(name)-dynamic)
all: $(OUT)/not-sdp

$(OUT)/calls-dynamic: calls.c | $(OUT)
	$(compile) -luring

$(OUT)/calls-static: calls.c | $(OUT)
	$(compile) -luring -static

$(OUT)/go-echo-dynamic: echo.go | $(OUT)
	CGO_ENABLED=1 $(go)

$(OUT)/go-echo-static: echo.go | $(OUT)
	CGO_ENABLED=0 $(go)

$(OUT)/not-sdp: not-sdp.c | $(OUT)
	$(compile) -lrdmacm

$(OUT):
	mkdir -p $@
