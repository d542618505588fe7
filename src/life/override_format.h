/* Encodes and decodes the table of overrides, for the state directory and for other daemons.
 * docs/overrides.md describes the format. */
#pragma once

#include "cache/snapshot.h"
#include "resolver/overrides.h"

#define ND_OVERRIDES_VERSION 1

/* The encoding of a full table fits in this many bytes. */
#define ND_OVERRIDES_BYTES_MAX (120 * 1024)

/* Returns the number of bytes written. */
size_t nd_overrides_write(const struct nd_overrides *table, const struct nd_moment *now,
                          uint8_t out[static ND_OVERRIDES_BYTES_MAX]);

/* Leaves out the overrides that have ended since the bytes were written. Returns 0,
 * -EPROTONOSUPPORT for another version of the format, -EBADMSG or -ENOMEM. */
int nd_overrides_read(const uint8_t *bytes, size_t len, const struct nd_moment *now,
                      struct nd_overrides *out);
