// SPDX-License-Identifier: GPL-2.0
/* The tests' own copy of the engine: an object cannot be in two modules. */

#include <linux/module.h>

#include "credit.c"
#include "engine.c"
#include "sink.c"
#include "source.c"
#include "wire.c"

MODULE_DESCRIPTION("KUnit tests for the Sockets Direct Protocol");
MODULE_LICENSE("GPL");
