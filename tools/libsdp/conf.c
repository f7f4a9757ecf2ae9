// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The parser of libsdp.conf. It works on a buffer and touches nothing else.
 *
 *   use tcp|sdp|both server|listen|client|connect PROGRAM ADDRESS:PORTS
 *   log [min-level 1..9] [destination stderr|syslog|file PATH]
 */
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"
#include "conf.h"

#define BLANKS " \t\f\v"

struct parser {
	struct conf *conf;
	unsigned int line;
	char statement[CONF_LINE_MAX + 1];
	char *rest;		/* the words not yet taken */
	char cause[160];
	/* What is known of the statement, in case it turns out to be bad. */
	int policy;		/* -1 until then, and so is the role */
	int role;
	const char *program;
};

static const char *const policies[] = {
	[SDP_POLICY_SDP] = "sdp",
	[SDP_POLICY_BOTH] = "both",
	[SDP_POLICY_TCP] = "tcp",
	NULL
};

static const char *const destinations[] = {
	[CONF_STDERR] = "stderr",
	[CONF_SYSLOG] = "syslog",
	[CONF_FILE] = "file",
	NULL
};

static bool is_keyword(const char *word, const char *keyword)
{
	return !strcasecmp(word, keyword);
}

static int keyword_index(const char *const *keywords, const char *word)
{
	for (int i = 0; keywords[i]; i++)
		if (is_keyword(word, keywords[i]))
			return i;
	return -1;
}

/* Returns an enum sdp_policy, or -1. */
int conf_policy_by_name(const char *name)
{
	return keyword_index(policies, name);
}

const char *conf_policy_name(enum sdp_policy policy)
{
	return policies[policy];
}

static bool __attribute__((format(printf, 2, 3)))
fail(struct parser *p, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(p->cause, sizeof(p->cause), format, args);
	va_end(args);
	return false;
}

static bool want(struct parser *p, const char *what, const char *found)
{
	if (!*found)
		return fail(p, "expected %s, found nothing", what);
	return fail(p, "expected %s, found \"%.60s\"", what, found);
}

/* Returns an empty word at the end of the statement. */
static char *next_word(struct parser *p)
{
	char *word = p->rest + strspn(p->rest, BLANKS);

	p->rest = word + strcspn(word, BLANKS);
	if (*p->rest)
		*p->rest++ = '\0';
	return word;
}

/* Ends a string at @separator, if that was found, and returns what follows. */
static char *cut(char *separator)
{
	if (!separator)
		return NULL;
	*separator = '\0';
	return separator + 1;
}

static bool parse_number(const char *text, unsigned int max,
			 unsigned int *number)
{
	unsigned long value;
	char *end;

	if (*text < '0' || *text > '9')
		return false;
	value = strtoul(text, &end, 10);
	if (*end || value > max)
		return false;
	*number = value;
	return true;
}

static bool parse_port(struct parser *p, const char *text, unsigned int *port)
{
	return parse_number(text, UINT16_MAX, port) ||
	       want(p, "a port from 0 to 65535", text);
}

static bool parse_ports(struct parser *p, char *text, struct conf_rule *rule)
{
	const char *last;

	if (!strcmp(text, "*")) {
		rule->last_port = UINT16_MAX;
		return true;
	}

	last = cut(strchr(text, '-'));
	if (!parse_port(p, text, &rule->first_port) ||
	    !parse_port(p, last ? last : text, &rule->last_port))
		return false;
	if (rule->first_port > rule->last_port)
		return fail(p, "the port range %u-%u runs backwards",
			    rule->first_port, rule->last_port);
	return true;
}

/* The grammar has no brackets, but everything else writes IPv6 with them. */
static char *strip_brackets(char *text)
{
	size_t len = strlen(text);

	if (text[0] != '[' || text[len - 1] != ']')
		return text;
	text[len - 1] = '\0';
	return text + 1;
}

static bool parse_subnet(struct parser *p, char *text, struct conf_rule *rule)
{
	unsigned int bits = ADDRESS_BITS, length;
	const char *prefix;
	struct in_addr ipv4;

	if (!strcmp(text, "*")) {
		rule->any_address = true;
		return true;
	}

	text = strip_brackets(text);
	prefix = cut(strchr(text, '/'));
	text = strip_brackets(text);
	if (inet_pton(AF_INET, text, &ipv4) == 1) {
		rule->address = address_from_ipv4(ipv4);
		bits = ADDRESS_IPV4_BITS;
	} else if (inet_pton(AF_INET6, text, &rule->address) != 1) {
		return want(p, "a numeric address or *", text);
	}

	rule->prefix = ADDRESS_BITS;
	if (!prefix)
		return true;
	if (!parse_number(prefix, bits, &length))
		return want(p, bits == ADDRESS_BITS ? "a prefix from 0 to 128" :
			    "a prefix from 0 to 32", prefix);
	rule->prefix = ADDRESS_BITS - bits + length;
	if (address_is_ipv4(&rule->address) &&
	    rule->prefix < ADDRESS_BITS - ADDRESS_IPV4_BITS)
		return want(p, "a v4-mapped prefix from 96 to 128", prefix);
	return true;
}

static bool parse_target(struct parser *p, struct conf_rule *rule)
{
	char *word = next_word(p);
	char *ports = cut(strrchr(word, ':'));

	if (!ports)
		return want(p, "ADDRESS:PORTS after the program", word);
	return parse_subnet(p, word, rule) && parse_ports(p, ports, rule);
}

static bool parse_role(struct parser *p, struct conf_rule *rule)
{
	const char *word = next_word(p);

	if (is_keyword(word, "server") || is_keyword(word, "listen"))
		rule->role = CONF_SERVER;
	else if (is_keyword(word, "client") || is_keyword(word, "connect"))
		rule->role = CONF_CLIENT;
	else
		return want(p, "server, listen, client or connect", word);
	p->role = rule->role;
	return true;
}

static bool add_rule(struct conf *conf, struct conf_rule *rule,
		     const char *program)
{
	struct conf_rule *rules;

	rules = reallocarray(conf->rules, conf->nr_rules + 1, sizeof(*rules));
	if (!rules)
		return false;
	conf->rules = rules;

	rule->program = strdup(program);
	if (!rule->program)
		return false;
	rules[conf->nr_rules++] = *rule;
	return true;
}

/* Whether one word is left, and it looks like ADDRESS:PORTS. */
static bool only_target_left(const struct parser *p)
{
	const char *word = p->rest + strspn(p->rest, BLANKS);
	size_t len = strcspn(word, BLANKS);

	return memchr(word, ':', len) &&
	       !word[len + strspn(word + len, BLANKS)];
}

static bool parse_use(struct parser *p)
{
	struct conf_rule rule = { .line = p->line };
	const char *word = next_word(p), *program;
	int policy = conf_policy_by_name(word);

	if (policy < 0)
		return want(p, "tcp, sdp or both", word);
	rule.policy = policy;
	p->policy = policy;
	if (!parse_role(p, &rule))
		return false;

	program = next_word(p);
	if (!*program || strchr(program, '/'))
		return want(p, "a program name without its directory", program);
	if (only_target_left(p))
		p->program = program;
	if (!parse_target(p, &rule))
		return false;

	word = next_word(p);
	if (*word)
		return want(p, "the end of the line", word);
	return add_rule(p->conf, &rule, program) || fail(p, "out of memory");
}

static bool parse_level(struct parser *p, struct conf_log *log)
{
	const char *word = next_word(p);

	if (!parse_number(word, LEVEL_ERROR, &log->min_level) ||
	    log->min_level < LEVEL_DEBUG)
		return want(p, "a level from 1 to 9", word);
	return true;
}

static bool parse_destination(struct parser *p, struct conf_log *log)
{
	const char *word = next_word(p);
	int destination = keyword_index(destinations, word);

	if (destination < 0)
		return want(p, "stderr, syslog or file", word);
	log->destination = destination;
	if (destination != CONF_FILE)
		return true;

	word = next_word(p);
	if (!*word)
		return want(p, "a file name", word);
	snprintf(log->path, sizeof(log->path), "%s", word);
	return true;
}

static bool parse_log(struct parser *p)
{
	struct conf_log log = p->conf->log;

	/* Like "use both", it forbids nothing. */
	p->policy = SDP_POLICY_BOTH;
	for (const char *word = next_word(p); *word; word = next_word(p)) {
		bool ok;

		if (is_keyword(word, "min-level"))
			ok = parse_level(p, &log);
		else if (is_keyword(word, "destination"))
			ok = parse_destination(p, &log);
		else
			ok = want(p, "min-level or destination", word);
		if (!ok)
			return false;
	}
	p->conf->log = log;
	return true;
}

static void blank_out(char *text, const char *sequence)
{
	while ((text = strstr(text, sequence)))
		memset(text, ' ', strlen(sequence));
}

static bool parse_line(struct parser *p, const char *text, size_t len)
{
	const char *comment = memchr(text, '#', len);
	const char *word;

	p->policy = -1;
	p->role = -1;
	p->program = "*";
	if (comment)
		len = comment - text;
	if (len > CONF_LINE_MAX)
		return fail(p, "longer than %d bytes", CONF_LINE_MAX);
	if (memchr(text, '\0', len))
		return fail(p, "contains a NUL byte");

	memcpy(p->statement, text, len);
	p->statement[len] = '\0';
	/* Editors and web pages leave these behind, and nobody sees them. */
	blank_out(p->statement, "\xef\xbb\xbf");	/* byte order mark */
	blank_out(p->statement, "\xe2\x80\x8b");	/* zero-width space */
	blank_out(p->statement, "\xc2\xa0");		/* no-break space */
	p->rest = p->statement;

	word = next_word(p);
	if (is_keyword(word, "use"))
		return parse_use(p);
	if (is_keyword(word, "log"))
		return parse_log(p);
	return !*word || want(p, "use or log", word);
}

static bool add_bad_rule(const struct parser *p, enum conf_role role)
{
	struct conf_rule rule = {
		.line = p->line,
		.bad = true,
		.policy = p->policy,
		.role = role,
		.any_address = true,
		.last_port = UINT16_MAX,
	};

	return add_rule(p->conf, &rule, p->program);
}

/* Keeps what a bad line may have meant. Returns false if that is unknown. */
static bool salvage(const struct parser *p)
{
	/* The rest may be another statement, which has lost its line break. */
	if (p->policy < 0 || strcasestr(p->rest, "tcp"))
		return false;
	if (p->policy == SDP_POLICY_BOTH)
		return true;
	if (p->role >= 0)
		return add_bad_rule(p, p->role);
	return add_bad_rule(p, CONF_SERVER) && add_bad_rule(p, CONF_CLIENT);
}

static bool check_file(struct parser *p, const char *text, size_t len)
{
	if (len > CONF_FILE_MAX)
		return fail(p, "larger than %d KiB", CONF_FILE_MAX / 1024);
	if (len >= 2 &&
	    (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
		return fail(p, "is UTF-16, and must be saved as UTF-8");
	return true;
}

/* Measures the line at *@pos, and moves past its LF, CR or CRLF. */
static size_t take_line(const char *text, size_t len, size_t *pos)
{
	size_t start = *pos, end = start;

	while (end < len && text[end] != '\n' && text[end] != '\r')
		end++;
	*pos = end + 1;
	if (*pos < len && text[end] == '\r' && text[*pos] == '\n')
		++*pos;
	return end - start;
}

/*
 * Adds the statements in @text, which may hold any bytes, to @conf. A bad
 * line is reported, and leaves in doubt the calls that it may have covered.
 * Returns false if the text is unusable as a whole.
 */
bool conf_parse(struct conf *conf, const char *text, size_t len,
		conf_report_fn *report, const void *ctx)
{
	struct parser p = { .conf = conf };
	unsigned int errors = 0;
	size_t pos = 0;

	if (!check_file(&p, text, len)) {
		report(ctx, 0, p.cause);
		return false;
	}

	while (pos < len) {
		const char *line = text + pos;

		p.line++;
		if (parse_line(&p, line, take_line(text, len, &pos)))
			continue;
		if (++errors <= CONF_ERRORS_MAX)
			report(ctx, p.line, p.cause);
		if (!salvage(&p) && !conf->garbled_line)
			conf->garbled_line = p.line;
	}

	if (errors > CONF_ERRORS_MAX) {
		fail(&p, "%u more bad lines", errors - CONF_ERRORS_MAX);
		report(ctx, 0, p.cause);
	}
	return true;
}

/* Frees all that conf_parse() allocated. */
void conf_drop_rules(struct conf *conf)
{
	while (conf->nr_rules)
		free(conf->rules[--conf->nr_rules].program);
	free(conf->rules);
	conf->rules = NULL;
	conf->garbled_line = 0;
}
