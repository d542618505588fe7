/* Which client the program gave which answer. It counts that in a map, and the daemon empties the
 * map a little at a time. One pass over the whole map is a round. */
#pragma once

#include "kernel/kernel.h"
#include "kernel/program.h"

/* What one slot of the kernel cache has held. */
struct nd_slot {
    struct nd_entry *entry;       /* or NULL */
    struct nd_departed *departed; /* earlier answers that may still have tallies, newest first */
    uint32_t ticket;              /* of the entry, or of the last one */
    uint32_t hit_until_round;     /* before this round, the map may hold tallies for the entry */
};

/* All zeroes at first. */
struct nd_tallies {
    uint32_t round, hit_until_round;
    uint32_t cursor; /* the kernel's place in the map */
    size_t slots_used;
    struct nd_slot slots[ND_KERNEL_ANSWERS];
};

/* The program has answered from this slot. */
void nd_tallies_expect(struct nd_tallies *tallies, struct nd_slot *slot);

/* Empties the slot, and keeps a copy of its answer for the tallies that are still to be read. */
void nd_tallies_vacate(struct nd_tallies *tallies, struct nd_slot *slot);

/* Reports a bounded number of tallies, and returns whether that ended the round. */
bool nd_tallies_read(struct nd_tallies *tallies, const struct nd_program *program,
                     const struct nd_kernel_events *events, uint64_t now_ms);

void nd_tallies_deinit(struct nd_tallies *tallies);
