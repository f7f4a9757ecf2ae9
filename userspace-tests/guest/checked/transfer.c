// SPDX-License-Identifier: GPL-2.0
/*
 * The commands source and sink: blocking sends of given sizes, on sockets with
 * the default options. The sink speaks first, with one byte.
 */
#include <stdio.h>

#include "checked.h"

static size_t total_size(void)
{
	size_t total = 0;

	for (char **word = options.words; *word; word++)
		total += number(*word);
	return total;
}

void source(void)
{
	const char *data = new_pattern(0, total_size());
	int fd = plain_socket(options.address);

	OK(try_connect(fd, options.address));
	await_answer(fd);
	for (char **word = options.words; *word; word++) {
		size_t len = number(*word);

		if (word == options.words || options.lockstep)
			recv_data(fd, 0, 1);
		CHECK_EQ(OK(send(fd, data, len, 0)), len);
		data += len;
	}
	OK(shutdown(fd, SHUT_WR));
	recv_eof(fd);
}

void sink(void)
{
	int fd = OK(accept(plain_listener(), NULL, NULL));
	char *buffer = new_buffer(MIB + PAGE) + 1;
	char **word = options.words;
	size_t pos = 0, got;

	await_answer(fd);
	do {
		bool paced = options.lockstep && *word;

		if (!pos || paced)
			send_data(fd, 0, 1);
		got = OK(recv(fd, buffer, paced ? number(*word++) : MIB,
			      paced ? MSG_WAITALL : 0));
		check_pattern(buffer, pos, got);
		pos += got;
	} while (got);
	CHECK_EQ(pos, total_size());
}
