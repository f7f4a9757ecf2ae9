/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checked traffic for the fault tests. A wrong byte ends the program with a
 * failure. An error from a socket is only an outcome, which it reports.
 */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include <linux/sdp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "../../socket/harness/check.h"
#include "../../socket/harness/data.h"

#define MAX_CALL	(256 * KIB)
#define MIN_CALL	(16 * KIB)	/* and the ZCopy threshold */

enum path { PATH_BCOPY, PATH_READ, PATH_WRITE, PATHS };

/* What a second thread does to a call in progress. */
enum meddling { MEDDLE_NOT, MEDDLE_UNMAP, MEDDLE_FORK, MEDDLE_CLOSE };

struct options {
	struct sockaddr_in address;
	unsigned int seed;
	unsigned int pause_ms;
	unsigned int count;
	unsigned int user_timeout_ms;
	unsigned int keep_idle;		/* 0: no keepalive */
	unsigned int keep_interval;
	unsigned int keep_count;
	unsigned int rcvbuf;		/* 0: the default */
	bool idle;
	enum meddling meddling;
};

/* One end of a one-way stream. */
struct end {
	enum path path;
	bool sends;
	bool hasty;		/* close without waiting for the peer */
	int fd;			/* -1 once closed */
	unsigned int random;
	size_t origin;		/* the stream's position in the test data */
	char *buffer;
	atomic_size_t limit;	/* close after this many bytes */
	atomic_bool resting;	/* only watch for an error */

	atomic_size_t bytes;	/* accepted by send(), or received */
	atomic_size_t on_path;	/* those that the module says took @path */
	atomic_bool ended;
	bool eof;
	int error;
	atomic_uint meddled;	/* calls that were meddled with */
};

/* Where in a round an allocation is to fail. */
enum stage { STAGE_NONE, STAGE_SETUP, STAGE_SEND, STAGE_RECEIVE };

/* The life of one connection, with both of its ends in this process. */
struct round {
	enum sdp_policy policy;
	int listener;
	struct end sender;
	struct end receiver;
	enum stage failing;
	int nth;
	bool injected;
};

enum outcome { OUTCOME_INTACT, OUTCOME_BROKEN, OUTCOME_REFUSED, OUTCOMES };

/* main.c */
extern struct options options;
extern const char *const path_names[PATHS];
extern atomic_bool finishing;	/* SIGUSR1 has come */
pthread_t spawn(void *(*run)(void *), void *argument);
void join(pthread_t thread);
void sleep_ms(long ms);

/* stream.c */
int open_listener(struct sockaddr_in *address, enum sdp_policy policy,
		  enum path path);
int open_client(const struct sockaddr_in *address, enum sdp_policy policy,
		enum path path);
void init_end(struct end *end, enum path path, bool sends, unsigned int seed);
void close_end(struct end *end);
void run_end(struct end *end);

/* meddle.c */
ssize_t plain_call(struct end *end, char *at, size_t len);
ssize_t meddled_call(struct end *end, char *at, size_t len, bool *unmapped);

/* round.c */
void init_round(struct round *round, enum path path, unsigned int seed);
bool connect_round(struct round *round);
bool accept_round(struct round *round);
enum outcome end_round(struct round *round);
enum outcome play_round(struct round *round);
void print_tally(void);

/* The commands. */
void send_streams(void);
void receive_streams(void);
void churn(void);
void park(void);
void fail_each_allocation(void);
void crowd(void);

#endif /* TRAFFIC_H */
