/* The syntax of a hosts file. No I/O. */
#pragma once

#include <stddef.h>

#include "wire/records.h"

/* Adds each name's addresses, and each address's first name. Like the C library, it skips what it
 * cannot read; *bad_line is the first such line, or 0. Returns 0 or -ENOMEM. */
int nd_hosts_parse(const char *text, size_t len, struct nd_records *records, unsigned *bad_line);
