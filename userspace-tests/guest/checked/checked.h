/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Traffic whose every byte is compared. A wrong one ends the program with a
 * failure. In the commands made for faults, an error from a socket is only an
 * outcome, which they report.
 */
#ifndef CHECKED_H
#define CHECKED_H

#include <stdint.h>

#include "end.h"

/* What a second thread does to a call in progress. */
enum meddling { MEDDLE_NOT, MEDDLE_UNMAP, MEDDLE_FORK, MEDDLE_CLOSE };

struct options {
	const char *host;
	int port;
	struct address address;		/* of those two */
	enum sdp_policy policy;
	enum sdp_zcopy_mode mode;
	unsigned int seed;
	unsigned int pause_ms;
	unsigned int count;
	unsigned int user_timeout_ms;
	unsigned int keep_idle;		/* 0: no keepalive */
	unsigned int keep_interval;
	unsigned int keep_count;
	unsigned int rcvbuf;		/* 0: the default */
	int idle;
	int lockstep;
	enum meddling meddling;
	char **words;			/* after the command */
};

/* Where in a round an allocation is to fail. */
enum stage { STAGE_NONE, STAGE_SETUP, STAGE_SEND, STAGE_RECEIVE };

/* The life of one connection, with both of its ends in this process. */
struct round {
	enum sdp_policy client_policy;
	enum sdp_policy server_policy;
	struct end sender;
	struct end receiver;
	int listener;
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
void join_thread(pthread_t thread);
void sleep_ms(long ms);
unsigned int number(const char *text);

/* stream.c */
int open_listener(struct address *at, enum sdp_policy policy, enum path path);
int open_client(struct address to, enum sdp_policy policy, enum path path);
int plain_socket(struct address to);
int plain_listener(void);
void await_answer(int fd);
void close_end(struct end *end);
void run_end(struct end *end);

/* meddle.c */
ssize_t meddled_call(struct end *end, char *at, size_t len);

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
void source(void);
void sink(void);
void echo(void);
void call_each(void);

#endif /* CHECKED_H */
