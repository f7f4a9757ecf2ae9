// SPDX-License-Identifier: GPL-2.0
/* The tests' own copy of proto/: an object cannot be in two modules. */

#include <linux/module.h>

#include "proto/anchor.c"
#include "proto/credit.c"
#include "proto/engine.c"
#include "proto/lease.c"
#include "proto/sink.c"
#include "proto/source.c"
#include "proto/wire.c"

MODULE_DESCRIPTION("KUnit tests for the Sockets Direct Protocol");
MODULE_LICENSE("GPL");
