/* SPDX-License-Identifier: GPL-2.0 */
/* Declaring cases, and the settings that they run under. */
#ifndef RUNNER_H
#define RUNNER_H

#include <linux/sdp.h>
#include <stdbool.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define CASE_TIMEOUT_S		60

enum suite {
	SUITE_BEHAVIOUR	= 1 << 0,
	SUITE_WRITE	= 1 << 1,
	SUITE_RDMA	= 1 << 2,
	SUITE_SDP	= 1 << 3,
	SUITE_SWITCH	= 1 << 4,
	SUITE_BOTH	= 1 << 5,
	SUITE_POLICY	= 1 << 6,
	SUITE_FEATURE	= 1 << 7,
	SUITE_WIRE	= 1 << 8,
	SUITE_LOSS	= 1 << 9,
	SUITE_BOUND	= 1 << 10,
	SUITE_DIFFERENTIAL = 1 << 11,
};

enum device {
	ON_RXE		= 1 << 0,
	ON_SIW		= 1 << 1,
	ON_IB		= 1 << 2,
	ON_NO_DEVICE	= 1 << 3,
	ON_IB_OR_RXE	= ON_IB | ON_RXE,
	ON_RDMA		= ON_IB_OR_RXE | ON_SIW,
	ON_ANY		= ON_RDMA | ON_NO_DEVICE,
};

/* Stands for a policy where the socket is to be an ordinary TCP one. */
#define PLAIN_TCP	(-1)

/* When an end with the policy "both" asks for a link. */
enum asking {
	ASK_WHEN_BUSY,
	ASK_AS_SHIPPED,		/* likewise, and no time-out is raised */
	ASK_AT_ONCE,
	ASK_AT_RANDOM,
};

struct mode {
	const char *name;
	const char *help;
	unsigned int suites;
	int client_policy;
	int server_policy;
	enum asking asking;
};

struct settings {
	const struct mode *mode;
	enum device device;
	bool swap;		/* a pair's first end is the accepted one */
	bool light;		/* the kernel is slow: repeat less */
	unsigned int seed;
};

extern struct settings settings;

struct test {
	const char *file;
	const char *name;
	void (*run)(void);
	enum suite suite;
	unsigned int devices;
	struct test *next;
};

void register_test(struct test *test);

#define DEFINE_TEST(id, in_suite, on_devices)				\
	static void test_##id(void);					\
	static void __attribute__((constructor)) register_##id(void)	\
	{								\
		static struct test test = {				\
			.file = __FILE_NAME__,				\
			.name = #id,					\
			.run = test_##id,				\
			.suite = (in_suite),				\
			.devices = (on_devices),			\
		};							\
									\
		register_test(&test);					\
	}								\
	static void test_##id(void)

/* TCP is the oracle: the case must pass on it, and on SDP however reached. */
#define TEST(id)		DEFINE_TEST(id, SUITE_BEHAVIOUR, ON_RDMA)
/* It asks for Write ZCopy, so it runs wherever a link may come. */
#define WRITE_TEST(id)		DEFINE_TEST(id, SUITE_WRITE, ON_RDMA)
/* It needs all bytes on a link, under whichever policies. */
#define RDMA_TEST(id)		DEFINE_TEST(id, SUITE_RDMA, ON_RDMA)
/* Only the policy "sdp" has this behaviour, or no connection is involved. */
#define SDP_TEST(id)		DEFINE_TEST(id, SUITE_SDP, ON_RDMA)
/* The case decides when its "both" ends ask for a link. */
#define BOTH_TEST(id)		DEFINE_TEST(id, SUITE_BOTH, ON_RDMA)
/* The case picks policies itself, and checks which transport came of them. */
#define POLICY_TEST(id, on)	DEFINE_TEST(id, SUITE_POLICY, on)
/* Likewise, on a kernel that has TCP-MD5, TLS and sockmap. */
#define FEATURE_TEST(id)	DEFINE_TEST(id, SUITE_FEATURE, ON_RDMA)
/* One guest's half of a case that needs two. */
#define WIRE_TEST(id)		DEFINE_TEST(id, SUITE_WIRE, ON_RDMA)
/* The body gets a @mode, and runs once for each kind of ZCopy. */
#define READ_WRITE_TEST(id)	READ_WRITE_TEST_ON(id, ON_RDMA)
#define READ_WRITE_TEST_ON(id, on)					\
	static void either_##id(enum sdp_zcopy_mode mode);		\
	enum { devices_##id = (on) };					\
	DEFINE_TEST(id##_by_read, SUITE_BEHAVIOUR, devices_##id)	\
	{								\
		either_##id(SDP_ZCOPY_READ);				\
	}								\
	DEFINE_TEST(id##_by_write, SUITE_WRITE, devices_##id)		\
	{								\
		either_##id(SDP_ZCOPY_WRITE);				\
	}								\
	static void either_##id(enum sdp_zcopy_mode mode)

/* Must all data travel by RDMA? */
static inline bool over_rdma(void)
{
	return settings.mode->suites & (SUITE_RDMA | SUITE_WIRE);
}

/* May any byte go by TCP or by a link, as it happens? */
static inline bool path_varies(void)
{
	return (settings.mode->suites & SUITE_WRITE) && !over_rdma();
}

static inline bool at_random(void)
{
	return settings.mode->asking == ASK_AT_RANDOM;
}

/* How many times to repeat something that a fast kernel does @count times. */
static inline int repeats(int count)
{
	return settings.light ? count / 8 : count;
}

#endif /* RUNNER_H */
