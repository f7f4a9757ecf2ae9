# SPDX-License-Identifier: GPL-2.0

TOP := ../..
BUILD := $(TOP)/build
OBJDIR := $(BUILD)/socket-tests.obj

# The storms make their calls with checked-traffic's end.c.
vpath end.c ../guest/checked
SOURCES := $(sort $(wildcard cases/*.c harness/*.c)) end.c
OBJECTS := $(SOURCES:%.c=$(OBJDIR)/%.o)

CFLAGS ?= -O2
override CPPFLAGS += -D_GNU_SOURCE -I$(TOP)/include/uapi
override CFLAGS += -std=gnu11 -pthread -Wall -Wextra -Wshadow -Werror
# A failure prints its callers, from fixed addresses.
override CFLAGS += -g -fno-optimize-sibling-calls
override LDFLAGS += -no-pie
override LDLIBS += -luring

$(BUILD)/socket-tests: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(OBJDIR)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

.PHONY: clean
clean:
	$(RM) -r $(OBJDIR) $(BUILD)/socket-tests

-include $(OBJECTS:.o=.d)
