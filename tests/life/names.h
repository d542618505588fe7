/* The names that clients ask for. An answer carries the version of its name's data. */
#pragma once

#include "../replay/core.h"

#define NAMES 24
#define NO_VERSION 0

void name_key(unsigned name, struct nd_key *out);

/* Returns NAMES for any other question, such as a probe's. */
unsigned name_of(const struct nd_key *key);

/* Writes a server's reply, with that many bytes of padding, and returns its length. */
size_t name_write_reply(const struct nd_key *key, uint32_t version, size_t padding, uint8_t *out);

/* Returns when the name's entry expires, or 0 if there is none. */
uint64_t name_expiry_in(struct core *core, unsigned name);

/* Returns the version that the resolver could give, fresh or stale, or NO_VERSION. */
uint32_t name_version_in(struct core *core, unsigned name, uint64_t now_ms);
