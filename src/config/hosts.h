/* Parses the text of a hosts file into local records. It does no I/O. */
#pragma once

#include <stddef.h>

#include "wire/records.h"

/* Adds an A or AAAA record for each name, and a PTR record for the first name on each line. Like
 * the C library, it skips whatever it cannot parse, and sets *bad_line to the first such line, or
 * to 0. Returns 0 or -ENOMEM. */
int nd_hosts_parse(const char *text, size_t len, struct nd_records *records, unsigned *bad_line);
