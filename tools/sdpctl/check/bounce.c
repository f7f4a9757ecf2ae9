// SPDX-License-Identifier: GPL-2.0
/* The check of swiotlb, the kernel's pool of bounce buffers for DMA. */
#include <stdlib.h>
#include <string.h>

#include "../common/host.h"
#include "check.h"

/* Only root can read it. */
#define SWIOTLB_FOLDER	"/sys/kernel/debug/swiotlb"
#define SLOT_BYTES	2048ULL

/* The module's share of the pool: a half, at this much for each link. */
#define LINK_BYTES	(144 * 1024)

static bool is_forced_at_boot(void)
{
	FILE *file = fopen(host_path("/proc/cmdline").s, "re");
	bool forced = false;
	char word[256];

	if (!file)
		return false;
	while (fscanf(file, "%255s", word) == 1)
		if (text_starts_with(word, "swiotlb="))
			forced |= strstr(word, "=force") ||
				  strstr(word, ",force");
	fclose(file);
	return forced;
}

static bool is_confidential_vm(void)
{
	return host_has("/dev", "sev-guest") || host_has("/dev", "tdx_guest");
}

void check_bounce(struct report *report)
{
	double slots = host_number(SWIOTLB_FOLDER, "io_tlb_nslabs");
	double used = host_number(SWIOTLB_FOLDER, "io_tlb_used");
	unsigned long long size = (unsigned long long)slots * SLOT_BYTES;
	bool forced = is_forced_at_boot() || is_confidential_vm();

	report->check = "swiotlb";
	if (used > slots * 3 / 4) {
		report_add(report, WARN,
			   "%.0f%% of the %s of bounce buffers are in use",
			   100 * used / slots, text_size(size).s);
	} else if (forced && size) {
		report_add(report, WARN,
			   "DMA is copied through %s of bounce buffers, which allow %llu links",
			   text_size(size).s, size / 2 / LINK_BYTES);
	} else if (forced) {
		report_add(report, WARN,
			   "DMA is copied through bounce buffers, which limit the number of links");
	} else {
		return;
	}
	report_fix(report,
		   "for more, raise the number in the kernel's parameter swiotlb=, which counts 2 KiB");
}
