/* Stands in for program.c in a build without the kernel cache. */
#include <errno.h>

#include "kernel/program.h"
#include "util/macro.h"

int nd_program_load(ND_UNUSED struct nd_program *program)
{
    return -ENOPKG;
}

int nd_program_attach(ND_UNUSED struct nd_program *program)
{
    return -ENOPKG;
}

void nd_program_unload(ND_UNUSED struct nd_program *program)
{
}

int nd_program_link(ND_UNUSED int program_fd, ND_UNUSED int ifindex)
{
    return -ENOPKG;
}

int nd_program_put(ND_UNUSED const struct nd_program *program, ND_UNUSED enum nd_map map,
                   ND_UNUSED const void *key, ND_UNUSED const void *value)
{
    return -ENOPKG;
}

int nd_program_take(ND_UNUSED const struct nd_program *program, ND_UNUSED enum nd_map map,
                    ND_UNUSED const void *key, ND_UNUSED void *value)
{
    return -ENOPKG;
}

int nd_program_take_many(ND_UNUSED const struct nd_program *program, ND_UNUSED enum nd_map map,
                         ND_UNUSED uint32_t *cursor, ND_UNUSED void *keys, ND_UNUSED void *values,
                         uint32_t *count)
{
    *count = 0;
    return -ENOPKG;
}

int nd_program_any_key(ND_UNUSED const struct nd_program *program, ND_UNUSED enum nd_map map,
                       ND_UNUSED void *key)
{
    return -ENOPKG;
}
