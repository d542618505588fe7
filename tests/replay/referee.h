/* Judges the resolver by what the simulated servers have told it. A broken rule aborts. */
#pragma once

#include "stamp.h"
#include "world.h"

void referee_require(const struct world *world, bool holds, const char *rule);

void referee_note_configure(struct world *world);
void referee_note_query(struct world *world, struct lookup *lookup);
void referee_note_send(struct world *world, struct name *name);
void referee_note_failure(struct world *world, struct name *name);
void referee_note_data(struct world *world, struct stamp stamp, uint32_t ttl_s);
void referee_note_fetched(struct name *name);

void referee_check_reply(struct world *world, const struct nd_reply *reply);
void referee_check_bounds(struct world *world);
void referee_check_idle(const struct world *world);
