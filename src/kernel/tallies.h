/* Finds out which answers the BPF program gave to which clients.
 *
 * Each published answer has a slot. The first client to get the answer becomes the slot's owner,
 * and the program counts that client's hits in an array, which is cheap. It counts the hits of
 * other clients in a hash map, where each element is called a tally. The daemon empties that map a
 * little at a time, and one pass over the whole map is called a round. */
#pragma once

#include "kernel/kernel.h"
#include "kernel/program.h"

/* What one slot of the kernel cache has held. */
struct nd_slot {
    struct nd_entry *entry;         /* or NULL */
    struct nd_departed *departed;   /* earlier answers that may still have tallies, newest first */
    uint32_t ticket;                /* of the entry, or of the slot's last entry if it is empty */
    uint32_t hit_until_round;       /* before this round, the map may hold tallies for the entry */
    struct nd_kernel_address owner; /* the first client that had a tally for the entry */
};

/* Fill in the first two fields, and zero the rest. */
struct nd_tallies {
    const struct nd_program *program;
    const struct nd_kernel_events *events;

    uint32_t round, hit_until_round;
    uint32_t cursor; /* the kernel's place in the map */
    size_t slots_used;
    struct nd_slot slots[ND_KERNEL_ANSWERS];
};

/* Returns how often the program has answered from the slot since the last call. */
uint32_t nd_tallies_take_hits(struct nd_tallies *tallies, size_t index);

/* Empties the slot, and keeps a copy of its answer for the tallies that are still to be read. */
void nd_tallies_vacate(struct nd_tallies *tallies, size_t index, uint64_t now_ms);

/* Both report hits by client. nd_tallies_read_some does a bounded amount of work, and
 * nd_tallies_read_all reports every hit so far. */
void nd_tallies_read_some(struct nd_tallies *tallies, uint64_t now_ms);
void nd_tallies_read_all(struct nd_tallies *tallies, uint64_t now_ms);

void nd_tallies_deinit(struct nd_tallies *tallies);
