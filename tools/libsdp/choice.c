// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The policy that the rules give a call, even if some cannot be evaluated.
 *
 * Such a rule adds its policy to those that are possible, and the search goes
 * on. If several are left, TCP is safe unless one of them is "sdp". Then
 * nothing is, and the call has to fail.
 */
#include <stdio.h>
#include <string.h>

#include "choice.h"

#define ONLY(policy) (1U << (policy))

struct search {
	unsigned int possible;	/* a bit for each policy */
	/* The first rule for each policy that may or may not have matched. */
	struct doubt {
		unsigned int line;
		int error;	/* 0 for a bad line */
	} doubts[SDP_POLICY_TCP + 1];
};

static void add_doubt(struct search *search, enum sdp_policy policy,
		      unsigned int line, int error)
{
	if (!(search->possible & ONLY(policy)))
		search->doubts[policy] = (struct doubt){ line, error };
	search->possible |= ONLY(policy);
}

/* The search ends at @rule, or if that is NULL, after the last. */
static void end_search(struct search *search, const struct settings *settings,
		       const struct conf_rule *rule)
{
	unsigned int garbled = settings->conf.garbled_line;

	if (settings->fault)
		search->possible |= ONLY(SDP_POLICY_TCP);
	if (garbled && (!rule || garbled < rule->line))
		add_doubt(search, SDP_POLICY_TCP, garbled, 0);
	search->possible |= ONLY(rule ? rule->policy : settings->policy);
}

static const struct conf_rule *find_rule(struct search *search,
					 const struct conf *conf,
					 const struct caller *caller,
					 const struct request *request)
{
	for (size_t i = 0; i < conf->nr_rules; i++) {
		const struct conf_rule *rule = &conf->rules[i];
		int match = rule_matches(rule, caller->program, request);

		if (!match) {
			log_line(&conf->log, caller, LEVEL_MISS,
				 "line %u does not match", rule->line);
		} else if (match < 0 || rule->bad) {
			log_line(&conf->log, caller, LEVEL_MATCH,
				 "line %u may match", rule->line);
			add_doubt(search, rule->policy, rule->line,
				  match < 0 ? -match : 0);
		} else {
			log_line(&conf->log, caller, LEVEL_MATCH,
				 "line %u matches", rule->line);
			return rule;
		}
	}
	return NULL;
}

/* Names the doubt about the policy that was chosen, or else any other. */
static void explain(struct choice *choice, const struct search *search,
		    const struct settings *settings)
{
	const struct doubt *doubt = &search->doubts[choice->policy];
	const size_t size = sizeof(choice->doubt);

	for (int i = SDP_POLICY_TCP; i >= SDP_POLICY_SDP && !doubt->line; i--)
		doubt = &search->doubts[i];

	if (settings->fault)
		snprintf(choice->doubt, size, "%s", settings->fault);
	else if (!doubt->error)
		snprintf(choice->doubt, size, "line %u is bad", doubt->line);
	else
		snprintf(choice->doubt, size,
			 "line %u needs this host's addresses, and netlink says: %s",
			 doubt->line, strerror(doubt->error));
}

/* With a doubt, the policy is "tcp", or "sdp" for a call that has to fail. */
struct choice choice_for_call(const struct settings *settings,
			      const struct caller *caller,
			      const struct request *request)
{
	struct choice choice = { .policy = SDP_POLICY_BOTH };
	struct search search = { 0 };

	end_search(&search, settings,
		   find_rule(&search, &settings->conf, caller, request));

	if (search.possible & ONLY(SDP_POLICY_SDP))
		choice.policy = SDP_POLICY_SDP;
	else if (search.possible & ONLY(SDP_POLICY_TCP))
		choice.policy = SDP_POLICY_TCP;
	if (search.possible != ONLY(choice.policy))
		explain(&choice, &search, settings);
	return choice;
}

/*
 * For sockets that are adopted before it is known who uses them: "both", unless
 * a rule may want one on TCP. @program and @request are NULL if unknown.
 */
struct choice choice_in_advance(const struct settings *settings,
				const char *program,
				const struct request *request)
{
	struct choice choice = { .policy = SDP_POLICY_TCP };
	const struct conf *conf = &settings->conf;
	unsigned int line = conf->garbled_line;
	const size_t size = sizeof(choice.doubt);
	bool bad = line;

	for (size_t i = 0; i < conf->nr_rules && !line; i++) {
		const struct conf_rule *rule = &conf->rules[i];

		if (rule->policy == SDP_POLICY_TCP &&
		    (request ? rule_matches(rule, program, request) :
			       rule_concerns(rule, program, rule->role))) {
			line = rule->line;
			bad = rule->bad;
		}
	}

	if (settings->fault)
		snprintf(choice.doubt, size, "%s", settings->fault);
	else if (settings->policy == SDP_POLICY_TCP)
		snprintf(choice.doubt, size, ENV_POLICY " is tcp");
	else if (line)
		snprintf(choice.doubt, size, "line %u of the rule file %s",
			 line, bad ? "is bad" : "says \"use tcp\"");
	else
		choice.policy = SDP_POLICY_BOTH;
	return choice;
}

static unsigned int possible_for(const struct settings *settings,
				 const char *program, enum conf_role role)
{
	const struct conf *conf = &settings->conf;
	const struct conf_rule *last = NULL;
	struct search search = { 0 };

	for (size_t i = 0; i < conf->nr_rules && !last; i++) {
		const struct conf_rule *rule = &conf->rules[i];

		if (!rule_concerns(rule, program, role))
			continue;
		search.possible |= ONLY(rule->policy);
		if (!rule->bad && rule_covers_all(rule))
			last = rule;
	}
	end_search(&search, settings, last);
	return search.possible;
}

/* For a call whose address will not be known. */
enum sdp_unseen choice_if_unseen(const struct settings *settings,
				 const char *program, enum conf_role role)
{
	unsigned int possible = possible_for(settings, program, role);

	if (possible == ONLY(SDP_POLICY_BOTH))
		return SDP_UNSEEN_BOTH;
	if (possible == ONLY(SDP_POLICY_SDP))
		return SDP_UNSEEN_SDP;
	return possible & ONLY(SDP_POLICY_SDP) ? SDP_UNSEEN_FAIL :
						 SDP_UNSEEN_TCP;
}
