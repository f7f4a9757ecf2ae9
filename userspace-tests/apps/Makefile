# SPDX-License-Identifier: GPL-2.0
#
# Ordinary Java programs, which know nothing of SDP.

BUILD ?= ../../build

OUT := $(BUILD)/apps
JAVAC := /usr/lib/jvm/default-java/bin/javac

.PHONY: all
all: $(OUT)/Echo.class $(OUT)/PingPong.class

# String concatenation by invokedynamic takes an emulated guest seconds.
$(OUT)/%.class: %.java | $(OUT)
	$(JAVAC) -XDstringConcat=inline -cp /usr/share/mpj/lib/mpj.jar \
		-d $(OUT) $<

$(OUT):
	mkdir -p $@
