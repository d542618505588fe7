/* A resolver with one server, which answers only while the cache is first filled. */
#pragma once

#include "../replay/core.h"

struct fixture {
    struct core core;
    uint64_t now_ms;
    struct nd_exchange sent; /* the latest query sent upstream */
    size_t replies;
    uint16_t reply_id;
};

void fixture_init(struct fixture *fixture, uint64_t now_ms);

/* Caches a few names. */
void fixture_fill(struct fixture *fixture);

/* Returns whether the message got a reply. Aborts if it got several, or got one too late. */
bool fixture_ask(struct fixture *fixture, const uint8_t *msg, size_t len);

/* Checks every answer in the cache, and frees the fixture. */
void fixture_deinit(struct fixture *fixture);

/* Restores the fixture's cache entries into another resolver. */
void fixture_copy(struct fixture *fixture, struct nd_resolver *to);
