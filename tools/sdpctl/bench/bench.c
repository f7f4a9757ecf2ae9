// SPDX-License-Identifier: GPL-2.0
/* sdpctl bench: SDP beside TCP and raw verbs, and what limits it. */
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "../common/cli.h"
#include "../common/host.h"
#include "../common/table.h"
#include "../sdpctl.h"
#include "server.h"
#include "verdict.h"

#define DEFAULT_SIZE	(1024 * 1024)
#define DEFAULT_SECONDS	2
/* Two for each transport, but one for ZCopy, which a byte is too small for. */
#define MEASUREMENTS	(2 * BENCH_TRANSPORTS - 1)

static const struct cli cli = {
	.name = "sdpctl bench",
	.help =
	"Usage: sdpctl bench --server [OPTION...] [ADDRESS]\n"
	"       sdpctl bench [OPTION...] HOST\n"
	"\n"
	"Measures SDP, TCP and raw verbs over one link, and names the limit.\n"
	"Start the server on one host, and give its RDMA address to the other.\n"
	"Raw verbs need qperf on both.\n"
	"\n"
	"  -S, --server            serve bench, tune and check until stopped\n"
	"  -p, --port PORT         the server's TCP port (18527)\n"
	"  -s, --size SIZE         of each send in the stream (1M)\n"
	"  -t, --time SECONDS      of each measurement (2)\n"
	CLI_HELP
	"\n"
	"At the server, --size and --time are the most allowed (16M and 60).\n",
	.letters = "Sp:s:t:",
	.options = {
		{ "server", no_argument, NULL, 'S' },
		{ "port", required_argument, NULL, 'p' },
		{ "size", required_argument, NULL, 's' },
		{ "time", required_argument, NULL, 't' },
	},
};

struct bench {
	struct client client;
	size_t size;
	double seconds;
	int steps;
	/* Verbs come last, and are not counted here if they fail. */
	int measured;
	struct figures stream[BENCH_TRANSPORTS];
	double round_trip[BENCH_TRANSPORTS];
};

static const char *title(const struct bench *bench, int transport)
{
	if (transport == BENCH_TCP &&
	    bench->client.local.transport == SDP_TRANSPORT_IB)
		return "TCP (IPoIB)";
	return bench_names[transport].title;
}

static bool measure(struct bench *bench, int transport,
		    enum traffic_pattern pattern, struct figures *figures)
{
	bool streams = pattern == TRAFFIC_STREAM;
	struct bench_request request = {
		transport, pattern, streams ? bench->size : 1,
		lround(bench->seconds * 1000)
	};

	text_progress(bench->steps++, MEASUREMENTS,
		      text_format("%s: %s", title(bench, transport),
				  streams ? "bandwidth" : "round trip").s);
	return client_measure(&bench->client, &request, figures);
}

static void measure_all(struct bench *bench)
{
	for (int i = 0; i < BENCH_TRANSPORTS; i++) {
		struct figures ping = { .seconds_each = NAN };

		if (!measure(bench, i, TRAFFIC_STREAM, &bench->stream[i]) ||
		    (i != BENCH_ZCOPY &&
		     !measure(bench, i, TRAFFIC_PINGPONG, &ping)))
			break;
		bench->round_trip[i] = ping.seconds_each;
		bench->measured++;
	}
	if (bench->measured < BENCH_VERBS)
		client_give_up(&bench->client);
	text_progress_end();
	if (bench->measured == BENCH_VERBS)
		warnx("raw verbs are left out: %s; %s", bench->client.cause.s,
		      bench->client.cure);
}

static double lesser_rate(uint32_t ours, uint32_t theirs)
{
	return (!ours || (theirs && theirs < ours) ? theirs : ours) * MEGABIT;
}

static struct evidence gather(const struct bench *bench)
{
	const struct bench_port *ours = &bench->client.local.rates;
	const struct bench_port *theirs = &bench->client.server.port;

	return (struct evidence){
		.sdp = fmax(bench->stream[BENCH_BCOPY].bandwidth,
			    bench->stream[BENCH_ZCOPY].bandwidth),
		.verbs = bench->stream[BENCH_VERBS].bandwidth,
		.link = lesser_rate(ours->link_rate, theirs->link_rate),
		.pcie = lesser_rate(ours->pcie_rate, theirs->pcie_rate),
		.software = ours->software || theirs->software,
	};
}

static void print_json(const struct bench *bench)
{
	json_object *root = client_new_json(&bench->client), *results;
	struct evidence evidence = gather(bench);
	struct verdict verdict = verdict_on_limit(&evidence);

	json_add_real(root, "link_bytes_per_second", evidence.link ?: NAN);
	json_add_count(root, "size", bench->size);
	results = json_add_object(root, "results");
	for (int i = 0; i < bench->measured; i++) {
		json_object *item = json_add_object(results,
						    bench_names[i].name);

		json_add_real(item, "round_trip_seconds", bench->round_trip[i]);
		figures_add_json(item, &bench->stream[i]);
	}
	json_add_string(root, "limit", verdict.limit);
	json_add_string(root, "verdict", verdict.words.s);
	json_flush(root);
}

static void print_table(const struct bench *bench)
{
	static const char *const titles[] = {
		"", "Round trip", "Bandwidth", "CPU here", "CPU there",
		"CPU per GiB"
	};
	struct table table = { .layout = "lrrrrr" };

	table_titles(&table, titles);
	for (int i = 0; i < bench->measured; i++) {
		const struct figures *stream = &bench->stream[i];

		table_cell(&table, PLAIN, "%s", title(bench, i));
		table_cell(&table, PLAIN, "%s", isnan(bench->round_trip[i]) ?
			   "-" : text_duration(bench->round_trip[i]).s);
		table_cell(&table, PLAIN, "%s",
			   text_bandwidth(stream->bandwidth).s);
		table_cell(&table, PLAIN, "%.0f%%", 100 * stream->cores_here);
		table_cell(&table, PLAIN, "%.0f%%", 100 * stream->cores_there);
		table_cell(&table, PLAIN, "%s",
			   text_duration(stream->cpu_per_gib).s);
	}
	table_flush(&table);
	text_print(DIM,
		   "\nRound trips of 1 byte; a stream of %s sends; 100%% is one core.\n",
		   text_size(bench->size).s);
}

static void print_report(const struct bench *bench)
{
	double share = bench->stream[BENCH_ZCOPY].zcopy_share;
	struct evidence evidence = gather(bench);

	client_print_heading(&bench->client);
	print_table(bench);
	if (share < ZCOPY_LEAST_SHARE)
		text_print(YELLOW,
			   "ZCopy carried only %.0f%% of its row; \"sdpctl stats\" says why.\n",
			   100 * share);
	putchar('\n');
	text_wrap(0, verdict_on_limit(&evidence).words.s);
}

int bench_main(int argc, char **argv)
{
	struct bench bench = { 0 };
	int key, port = BENCH_PORT;
	bool server = false;
	const char *host;

	while ((key = cli_option(&cli, argc, argv))) {
		if (key == 'S')
			server = true;
		else if (key == 'p')
			port = (int)cli_integer("--port", 1, UINT16_MAX);
		else if (key == 's')
			bench.size = cli_size("--size", 1, BENCH_MAX_SIZE);
		else
			bench.seconds = cli_seconds("--time", BENCH_MIN_SECONDS,
						    BENCH_MAX_SECONDS);
	}
	host = cli_operand(argc, argv);
	cli_end(argc, argv);
	if (server) {
		host_need_module();
		server_run(&(struct server_options){
			host, port, bench.size ?: BENCH_MAX_SIZE,
			bench.seconds ?: BENCH_MAX_SECONDS });
	}
	if (!host)
		cli_fail("give a host, or --server");

	bench.size = bench.size ?: DEFAULT_SIZE;
	bench.seconds = bench.seconds ?: DEFAULT_SECONDS;
	client_open(&bench.client, host, port);
	measure_all(&bench);
	close(bench.client.fd);
	if (cli_json)
		print_json(&bench);
	else
		print_report(&bench);
	return EXIT_SUCCESS;
}
