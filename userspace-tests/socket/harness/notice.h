/* SPDX-License-Identifier: GPL-2.0 */
/* The notices by which MSG_ZEROCOPY gives buffers back. */
#ifndef NOTICE_H
#define NOTICE_H

#include <stdbool.h>

struct notice {
	unsigned int first;
	unsigned int last;
	bool copied;
};

/* Returns false if the error queue is empty. */
bool take_notice(int fd, struct notice *notice);
struct notice wait_notice(int fd);
/* Empties the error queue, and returns how many sends it reported. */
long count_notices(int fd);
/* Waits until exactly @count more sends have been reported. */
void wait_notices(int fd, long count);

#endif /* NOTICE_H */
