/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the examples share. Each function exits if it fails. */
#ifndef EXAMPLES_COMMON_H
#define EXAMPLES_COMMON_H

#include <stddef.h>

/* The ZCopy clients send this many blocks of a pattern. */
#define BLOCKS		8
#define BLOCK_SIZE	((size_t)1024 * 1024)

int connect_to(const char *host, const char *port);
int accept_one(const char *address, const char *port);
void send_all(int fd, const char *data, size_t len);
void send_last(int fd, const char *text);
void print_received(int fd);
void print_path(int fd);

/* The offset is that of the data in the stream. */
void fill_pattern(char *data, size_t len, size_t offset);
void check_pattern(const char *data, size_t len, size_t offset);

#endif /* EXAMPLES_COMMON_H */
