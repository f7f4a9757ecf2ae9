# SPDX-License-Identifier: GPL-2.0
#
# The user-space tools. Everything is written below $(BUILD).

BUILD ?= ../build
CFLAGS ?= -O2 -g

OBJ := $(BUILD)/obj/tools
TOOLS_CFLAGS := -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes \
	-Wformat=2 -D_GNU_SOURCE -I../include/uapi \
	-pthread -fPIC -fvisibility=hidden

objects = $(patsubst %.c,$(OBJ)/%.o,$(wildcard $(1)))
link = $(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^

LIBSDP := $(call objects,libsdp/*.c)
# sdpctl applies the same rules as the library, but wraps no call.
SDPCTL := $(filter-out %/preload.o,$(LIBSDP)) \
	$(call objects,sdpctl/*.c sdpctl/*/*.c traffic/*.c)
EXAMPLES := $(patsubst %.c,$(BUILD)/%,\
	$(filter-out %/common.c,$(wildcard examples/*.c)))

.PHONY: all clean
all: $(BUILD)/libsdp.so $(BUILD)/sdpctl $(BUILD)/sdpnetstat $(EXAMPLES)

$(BUILD)/libsdp.so: $(LIBSDP)
	$(link) -shared -Wl,-soname,libsdp.so -Wl,-z,defs -ldl

$(BUILD)/sdpctl: $(SDPCTL)
	$(link) -lbpf -lseccomp -lelf -ldl -ljson-c -lkmod -lm

$(BUILD)/sdpnetstat: | $(BUILD)/sdpctl
	ln -sf sdpctl $@

$(OBJ)/sdpctl/common/cli.o: ../VERSION
$(OBJ)/sdpctl/common/cli.o: TOOLS_CFLAGS += \
	-DSDPCTL_VERSION='"$(shell cat ../VERSION)"'

$(EXAMPLES): $(BUILD)/%: $(OBJ)/%.o $(OBJ)/examples/common.o
	@mkdir -p $(@D)
	$(link)

$(OBJ)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(TOOLS_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	$(RM) -r $(OBJ) $(BUILD)/libsdp.so $(BUILD)/sdpctl \
		$(BUILD)/sdpnetstat $(BUILD)/examples

-include $(wildcard $(OBJ)/*/*.d $(OBJ)/*/*/*.d)
