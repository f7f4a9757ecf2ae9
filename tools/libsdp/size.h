/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Sizes as people write them. */
#ifndef LIBSDP_SIZE_H
#define LIBSDP_SIZE_H

#include <stdbool.h>

bool size_parse(const char *text, unsigned long long *size);

#endif /* LIBSDP_SIZE_H */
