/* Loading the BPF program, attaching it, and changing its maps. Only loading, and attaching it to
 * loopback, need privileges: CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN. Functions return 0 or a
 * negative errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernel/shared.h"

enum nd_map {
    ND_MAP_ANSWERS,
    ND_MAP_TAILS,
    ND_MAP_ALLOWED,
    ND_MAP_TALLIES,
    ND_MAPS,
};

struct nd_program {
    int fd, maps[ND_MAPS];
    int hold_fd;    /* keeps our place on loopback */
    bool is_filter; /* the kernel has no tcx, so it can be attached to no other device */
    struct nd_kernel_shared *shared;
};

/* Unload after either, whatever it returned. */
int nd_program_load(struct nd_program *program);
int nd_program_attach(struct nd_program *program);

void nd_program_unload(struct nd_program *program);

/* Attaches the program to a device, ahead of its classic tc filters, for as long as the descriptor
 * that it returns is open. Both steps wait for the kernel, for some milliseconds. */
int nd_program_link(int program_fd, int ifindex);

/* The key must be new. */
int nd_program_put(const struct nd_program *program, enum nd_map map, const void *key,
                   const void *value);

/* Removes an element, and gives its value unless that is NULL. */
int nd_program_take(const struct nd_program *program, enum nd_map map, const void *key,
                    void *value);

/* Removes up to *count elements, from *cursor on, and updates both. The cursor starts at 0. Returns
 * -ENOENT with the last elements. */
int nd_program_take_many(const struct nd_program *program, enum nd_map map, uint32_t *cursor,
                         void *keys, void *values, uint32_t *count);

/* Gives any key of the map, or -ENOENT. */
int nd_program_any_key(const struct nd_program *program, enum nd_map map, void *key);
