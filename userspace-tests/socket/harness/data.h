/* SPDX-License-Identifier: GPL-2.0 */
/* Test data. Each byte of a stream depends on its position, @pos. */
#ifndef DATA_H
#define DATA_H

#include <stddef.h>

#define KIB		1024L
#define MIB		(1024 * KIB)
/* The kernel's, which a build for another has to be told. */
#ifndef PAGE
#define PAGE		(4 * KIB)
#endif

/* The default ZCopy threshold. */
#define THRESHOLD	(32 * KIB)
/* A send that goes by ZCopy. */
#define BULK		(64 * KIB)
/* A send that is well above it. */
#define LARGE		(128 * KIB)
/* More than a narrow_pair() can hold, SDP's receive ring included. */
#define TOO_MUCH	(1280 * KIB)

void init_data(void);
/* From now on the data is @byte at every position. */
void use_only_byte(char byte);

/* Fresh, zeroed, page-aligned memory. */
char *new_buffer(size_t len);
char *new_pattern(size_t pos, size_t len);
/* A file in memory that holds the first @len bytes. */
int new_pattern_file(size_t len);
char *map_file(int fd, size_t len, int protection);
void fill_pattern(void *buf, size_t pos, size_t len);
void check_pattern(const void *buf, size_t pos, size_t len);
void check_zeroed(const char *buf, size_t len);

/*
 * Like check_pattern(), for bytes that were taken from a socket. The runner
 * holds their total against the module's counters, to prove RDMA.
 */
void verify(const void *buf, size_t pos, size_t len);
long bytes_verified(void);
void reset_bytes_verified(void);

/* One send() that must take everything. */
void send_data(int fd, size_t pos, size_t len);
/* As many recv() calls as it takes, each asking for at most @step. */
void recv_in_steps(int fd, size_t pos, size_t len, size_t step);
void recv_data(int fd, size_t pos, size_t len);
/* Returns the number of bytes before the EOF. */
size_t recv_until_eof(int fd, size_t pos);
void recv_eof(int fd);
void recv_reset(int fd);

/* Sends without blocking until EAGAIN; returns the new position. */
size_t send_until_full(int fd, size_t pos);
/* Fills a narrow_pair() until it stays unwritable; returns what it took. */
size_t send_until_stuck(int fd);
/* Receives without blocking until EAGAIN; returns the new position. */
size_t recv_until_empty(int fd, size_t pos);

/* One send() from another thread, received by this one. */
void transfer(int from, int to, size_t pos, size_t len);
/* A few bytes each way, to show that the mode's transport joins the two. */
void exchange(int a, int b);

#endif /* DATA_H */
