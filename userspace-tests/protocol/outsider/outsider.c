// SPDX-License-Identifier: GPL-2.0
/*
 * What an ordinary user can try with rdma_cm, for test_outsider.py.
 *
 * outsider listen ib|tcp ADDRESS PORT
 *	Listens in that port space. Prints "listening" or the error's name, and
 *	then "request" for each one, which it refuses as a plain TCP host would.
 *
 * outsider dial FROM TO PORT SEQ SOURCE_PORT DESTINATION_PORT
 *	Sends Dials for that connection, with each token that it can think of.
 *	Prints the number of each refusal, or 0 if it has got a link.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "../wirepeer/check.h"
#include "../wirepeer/codec.h"
#include "../wirepeer/link.h"

void report_failure(const char *file, int line, const char *cause)
{
	fprintf(stderr, "%s:%d: %s\n", file, line, cause);
	exit(EXIT_FAILURE);
}

static uint32_t number(const char *text)
{
	return strtoul(text, NULL, 10);
}

static struct sockaddr_in address(const char *host, const char *port)
{
	struct sockaddr_in at = {
		.sin_family = AF_INET,
		.sin_port = htons(number(port)),
	};

	check(inet_pton(AF_INET, host, &at.sin_addr) == 1);
	return at;
}

static void run_listener(enum rdma_port_space space, struct sockaddr_in at)
{
	struct rdma_cm_id *id = link_listen(space, at);
	uint8_t refusal[REFUSAL_BYTES];
	struct link link = {};

	puts(id ? "listening" : strerrorname_np(errno));
	encode_refusal(PLAIN, refusal);
	while (id && link_take_request(&link, id, -1)) {
		puts("request");
		link_reject(&link, refusal, sizeof(refusal));
	}
}

static void send_dial(struct in_addr from, struct sockaddr_in to,
		      const struct dial *dial)
{
	uint8_t wire[DIAL_BYTES];
	struct link link = {};

	link_resolve(&link, from, to);
	if (link_connect(&link, wire, encode_dial(DIAL, dial, wire)))
		puts("0");
	else
		printf("%d\n", decode_refusal(link.private_data,
					      link.private_len));
	link_destroy(&link);
}

static void run_dials(struct in_addr from, struct sockaddr_in to, char **name)
{
	struct dial dial = {
		.bufs = LINK_RECVS,
		.size = LINK_RECV_BYTES,
		.max_adverts = 1,
		.name = { number(name[0]), number(name[1]), number(name[2]) },
	};
	struct token guesses[4] = {};

	/* Zeros, ones, chance, and the token that it has itself just sent. */
	memset(&guesses[1], 0xff, TOKEN_BYTES);
	check_call(getrandom(&guesses[2], 2 * TOKEN_BYTES, 0) > 0);
	dial.token = guesses[3];
	for (size_t i = 0; i < 2 * ARRAY_SIZE(guesses); i++) {
		dial.peer_token = guesses[i / 2];
		dial.flags = i % 2 ? BACK : 0;
		send_dial(from, to, &dial);
	}
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (argc == 5 && !strcmp(argv[1], "listen"))
		run_listener(strcmp(argv[2], "tcp") ? RDMA_PS_IB : RDMA_PS_TCP,
			     address(argv[3], argv[4]));
	else if (argc == 8 && !strcmp(argv[1], "dial"))
		run_dials(address(argv[2], "0").sin_addr,
			  address(argv[3], argv[4]), argv + 5);
	else
		fail(__FILE__, __LINE__, "see the usage in this file");
	return 0;
}
