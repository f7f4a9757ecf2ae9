# SPDX-License-Identifier: GPL-2.0

TOP := ../..
OUT := $(TOP)/build/fuzz
PROTO := $(TOP)/kernel/proto
LIBSDP := $(TOP)/tools/libsdp

CLANG ?= clang
FLAGS := -std=gnu11 -O1 -fno-inline -g -Wall -Werror \
	-D_GNU_SOURCE -I$(TOP)/include/uapi \
	-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

.PHONY: all
all: $(addprefix $(OUT)/,wire engine conf)

$(OUT)/wire $(OUT)/engine: FLAGS += -include shim.h
$(OUT)/wire $(OUT)/engine: shim.h $(PROTO)/wire.c $(wildcard $(PROTO)/*.h)
$(OUT)/engine: books.h paths.c tcp.c $(wildcard $(PROTO)/*.c)
$(OUT)/conf: $(addprefix $(LIBSDP)/,address.c address.h conf.c conf.h)

$(OUT)/%: %.c fuzz.h Makefile
	@mkdir -p $(@D)
	$(CLANG) $(FLAGS) -o $@ $(filter %.c,$^)
