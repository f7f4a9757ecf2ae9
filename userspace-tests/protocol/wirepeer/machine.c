// SPDX-License-Identifier: GPL-2.0
/*
 * The machine that the peer shares with the module: addresses, sysctls and
 * counters. What is changed here is put back at the exit.
 */
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "check.h"
#include "codec.h"
#include "link.h"
#include "machine.h"

/* Enough for the cases that run side by side. They follow x.y.z.200. */
#define HOSTS		14
#define FIRST_HOST	201

#define NEVER		"86400000"

struct in_addr module_address;

static struct host hosts[HOSTS];
static char interface[IFNAMSIZ];

/* The module does nothing by the clock, or asks for a link, unless told to. */
static struct setting {
	const char *name;
	const char *value;
	char found[256];
	bool changed;
} settings[] = {
	{ "sdp/allowed_subnets", "0.0.0.0/0" },
	{ "sdp/attach_bytes", NEVER },
	{ "sdp/attach_calls", NEVER },
	{ "sdp/connect_timeout_ms", "30000" },
	{ "sdp/fallback_cache_ms", "0" },
	{ "sdp/fallback_timeout_ms", "30000" },
	{ "sdp/idle_ms", NEVER },
	{ "sdp/keep_ms", NEVER },
	{ "sdp/read_wait_ms", "10000" },
	{ "sdp/service_port", "1021" },
	{ "sdp/zcopy_grace_ms", "10000" },
	{ "ipv4/tcp_fin_timeout", "5" },
};

static int open_sysctl(const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/sys/net/%s", name);
	return open(path, flags | O_CLOEXEC);
}

static bool write_sysctl(const char *name, const char *value)
{
	int fd = open_sysctl(name, O_WRONLY);
	bool done = fd >= 0 && write(fd, value, strlen(value)) > 0;

	if (fd >= 0)
		close(fd);
	return done;
}

static void read_text(int fd, char *text, size_t size)
{
	size_t len = 0;
	ssize_t got;

	check_call(fd >= 0);
	while ((got = read(fd, text + len, size - len)) > 0)
		len += got;
	check(!got && len < size);
	text[len] = '\0';
	close(fd);
}

/* Changes one of the settings until the case ends. */
void set_sysctl(const char *name, const char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		settings[i].changed |= !strcmp(settings[i].name, name);
	check_call(write_sysctl(name, value));
}

void reset_sysctls(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		struct setting *setting = &settings[i];

		if (setting->changed)
			check_call(write_sysctl(setting->name, setting->value));
		setting->changed = false;
	}
}

static void find_interface(void)
{
	struct ifaddrs *all;

	check_call(!getifaddrs(&all));
	for (struct ifaddrs *one = all; one; one = one->ifa_next) {
		const struct sockaddr_in *at = (void *)one->ifa_addr;

		if (at && at->sin_family == AF_INET &&
		    at->sin_addr.s_addr == module_address.s_addr)
			snprintf(interface, sizeof(interface), "%s",
				 one->ifa_name);
	}
	freeifaddrs(all);
	require(*interface, "no interface has that address");
}

/* Each host is an alias of the interface. Clearing its flags deletes it. */
static bool configure(int host, unsigned long command, struct ifreq request)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	bool done;

	snprintf(request.ifr_name, IFNAMSIZ, "%.12s:%c", interface, 'a' + host);
	done = !ioctl(fd, command, &request);
	close(fd);
	return done;
}

static void put_back(void)
{
	for (int i = 0; i < HOSTS; i++)
		configure(i, SIOCSIFFLAGS, (struct ifreq){});
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		write_sysctl(settings[i].name, settings[i].found);
}

static void add_host(int i)
{
	uint32_t network = ntohl(module_address.s_addr) & ~0xffU;
	struct sockaddr_in at = {
		.sin_family = AF_INET,
		.sin_addr.s_addr = htonl(network + FIRST_HOST + i),
	};
	struct ifreq request = {};

	memcpy(&request.ifr_addr, &at, sizeof(at));
	check_call(configure(i, SIOCSIFADDR, request));
	hosts[i].address = at.sin_addr;

	/* The address gets its GID a little later. */
	at.sin_port = htons(SERVICE_PORT);
	for (int us = 0; us < MAX_WAIT_MS * 1000; us += POLL_US) {
		hosts[i].service = link_listen(RDMA_PS_IB, at);
		if (hosts[i].service || errno != ENODEV)
			break;
		usleep(POLL_US);
	}
	check_call(hosts[i].service);
}

void machine_set_up(void)
{
	find_interface();
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		read_text(open_sysctl(settings[i].name, O_RDONLY),
			  settings[i].found, sizeof(settings[i].found));
		settings[i].changed = true;
	}
	atexit(put_back);

	/* Or the module's service would be the first on each new address. */
	set_sysctl("sdp/service_port", "1020");
	for (int i = 0; i < HOSTS; i++)
		add_host(i);
	reset_sysctls();
}

/* They take turns, so that one case's links are long gone by the next. */
struct host *host_take(void)
{
	static atomic_uint turn;

	for (int i = 0; i < HOSTS; i++) {
		struct host *host = &hosts[turn++ % HOSTS];

		if (!atomic_exchange(&host->taken, true))
			return host;
	}
	fail(__FILE__, __LINE__, "no address is free");
}

void host_give_back(struct host *host)
{
	host->taken = false;
}

void counters_read(struct counters *counters)
{
	counters->text[0] = '\n';
	read_text(open("/proc/net/sdpstats", O_RDONLY | O_CLOEXEC),
		  counters->text + 1, sizeof(counters->text) - 1);
}

static long long look_up(const struct counters *counters, const char *name)
{
	const char *line;
	char start[64];

	snprintf(start, sizeof(start), "\n%s ", name);
	line = strstr(counters->text, start);
	require(line, "there is no counter called %s", name);
	return strtoll(line + strcspn(line, ":") + 1, NULL, 10);
}

long long counter_now(const char *name)
{
	struct counters now;

	counters_read(&now);
	return look_up(&now, name);
}

long long counter_rise(const struct counters *before, const char *name)
{
	return counter_now(name) - look_up(before, name);
}
