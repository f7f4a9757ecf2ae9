// SPDX-License-Identifier: GPL-2.0
/*
 * Any bytes as a libsdp.conf. Faults are reported in order and in bounds, and
 * each rule that results means the same when it is written out and read again.
 */
#include <stdio.h>
#include <string.h>

#include "../../tools/libsdp/address.h"
#include "../../tools/libsdp/conf.h"
#include "fuzz.h"

static unsigned int reports, last_line;

static void note_fault(const void *ctx, unsigned int line, const char *cause)
{
	const struct conf *conf = ctx;

	reports++;
	assert(reports <= CONF_ERRORS_MAX + 1);
	assert(*cause && !strpbrk(cause, "\r\n"));
	assert(!line || line > last_line);
	assert(!conf->nr_rules || conf->rules[conf->nr_rules - 1].line != line);
	last_line = line;
}

static int format_rule(const struct conf_rule *rule, char *text, size_t size)
{
	unsigned int prefix = rule->prefix;
	char subnet[64] = "*";

	if (address_is_ipv4(&rule->address))
		prefix -= ADDRESS_BITS - ADDRESS_IPV4_BITS;
	if (!rule->any_address)
		snprintf(subnet, sizeof(subnet), "%s/%u",
			 address_format(&rule->address).text, prefix);
	return snprintf(text, size, "use %s %s %s %s:%u-%u",
			conf_policy_name(rule->policy),
			rule->role == CONF_SERVER ? "server" : "client",
			rule->program, subnet, rule->first_port,
			rule->last_port);
}

static void check_rule(const struct conf_rule *rule)
{
	struct conf conf = CONF_INIT;
	const struct conf_rule *again;
	char text[CONF_LINE_MAX];
	int len = format_rule(rule, text, sizeof(text));

	assert(address_in_subnet(&rule->address, &rule->address, rule->prefix));
	assert(!rule->bad || rule->policy != SDP_POLICY_BOTH);
	if (len >= CONF_LINE_MAX)
		return;

	conf_parse(&conf, text, len, note_fault, &conf);
	assert(conf.nr_rules == 1);
	again = conf.rules;
	assert(again->policy == rule->policy && again->role == rule->role &&
	       !strcmp(again->program, rule->program) &&
	       again->any_address == rule->any_address &&
	       IN6_ARE_ADDR_EQUAL(&again->address, &rule->address) &&
	       again->prefix == rule->prefix &&
	       again->first_port == rule->first_port &&
	       again->last_port == rule->last_port);
	conf_drop_rules(&conf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct conf conf = CONF_INIT;

	reports = 0;
	last_line = 0;
	conf_parse(&conf, (const char *)data, size, note_fault, &conf);

	assert(conf.log.min_level >= LEVEL_DEBUG &&
	       conf.log.min_level <= LEVEL_ERROR);
	assert(conf.log.destination != CONF_FILE || *conf.log.path);
	for (size_t i = 0; i < conf.nr_rules; i++)
		check_rule(&conf.rules[i]);
	conf_drop_rules(&conf);
	return 0;
}
