/* The table of overrides as bytes, for the state directory and for other daemons.
 * docs/overrides.md has the format. */
#pragma once

#include "cache/snapshot.h"
#include "resolver/overrides.h"

#define ND_OVERRIDES_VERSION 1

/* No table takes more. */
#define ND_OVERRIDES_BYTES_MAX (120 * 1024)

/* Returns the length. */
size_t nd_overrides_write(const struct nd_overrides *table, const struct nd_moment *now,
                          uint8_t out[static ND_OVERRIDES_BYTES_MAX]);

/* Leaves out the overrides that have ended since. Returns 0, -EPROTONOSUPPORT for another version,
 * -EBADMSG or -ENOMEM. */
int nd_overrides_read(const uint8_t *bytes, size_t len, const struct nd_moment *now,
                      struct nd_overrides *out);
