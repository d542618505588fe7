/* Loads the BPF program, attaches it, and changes its maps. Only loading it and attaching it to
 * loopback need privileges: CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN. Functions return 0 or a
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
    int hold_fd;    /* the tcx link on loopback, or the socket that claims a filter handle */
    bool is_filter; /* the kernel has no tcx, so the program is on loopback only */
    struct nd_kernel_shared *shared;
};

/* After loading, call nd_program_unload in the end, even if loading or attaching failed. */
int nd_program_load(struct nd_program *program);
int nd_program_attach(struct nd_program *program);

void nd_program_unload(struct nd_program *program);

/* Attaches the program to a device, ahead of its classic tc filters. Returns a descriptor, and
 * closing that detaches the program. Attaching and detaching each block for some milliseconds. */
int nd_program_link(int program_fd, int ifindex);

/* Adds an element to a map. Fails if the key is already there. */
int nd_program_put(const struct nd_program *program, enum nd_map map, const void *key,
                   const void *value);

/* Removes an element, and copies its value to `value` unless that is NULL. */
int nd_program_take(const struct nd_program *program, enum nd_map map, const void *key,
                    void *value);

/* Removes up to *count elements, starting at *cursor, and updates both. The cursor starts at 0. The
 * call that gives the map's last elements returns -ENOENT. */
int nd_program_take_many(const struct nd_program *program, enum nd_map map, uint32_t *cursor,
                         void *keys, void *values, uint32_t *count);

/* Copies any one key of the map to `key`. Returns -ENOENT if the map is empty. */
int nd_program_any_key(const struct nd_program *program, enum nd_map map, void *key);
