/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the examples share. Each function exits if it fails. */
#ifndef EXAMPLES_COMMON_H
#define EXAMPLES_COMMON_H

#include <netdb.h>

struct addrinfo *resolve(const char *host, const char *port);
int sdp_socket(int family);
void send_text(int fd, const char *text);
void print_received(int fd);
void print_path(int fd);

#endif /* EXAMPLES_COMMON_H */
