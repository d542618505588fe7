/* Loading the BPF program, and attaching it to loopback. This is the part that needs privileges:
 * CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN. */
#pragma once

#include "kernel/shared.h"

struct nd_program {
    int fd, answers_fd;
    int hold_fd; /* keeps our place on loopback */
    struct nd_kernel_shared *shared;
};

/* These return 0 or a negative errno. Unload after either, whatever it returned. */
int nd_program_load(struct nd_program *program);
int nd_program_attach(struct nd_program *program);

void nd_program_unload(struct nd_program *program);

/* Add an answer, and remove one. They need no privileges, and return 0 or a negative errno. */
int nd_program_put(const struct nd_program *program, const struct nd_kernel_key *key,
                   const struct nd_kernel_answer *answer);
int nd_program_take(const struct nd_program *program, const struct nd_kernel_key *key,
                    struct nd_kernel_answer *answer);
