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

int nd_program_put(ND_UNUSED const struct nd_program *program,
                   ND_UNUSED const struct nd_kernel_key *key,
                   ND_UNUSED const struct nd_kernel_answer *answer)
{
    return -ENOPKG;
}

int nd_program_take(ND_UNUSED const struct nd_program *program,
                    ND_UNUSED const struct nd_kernel_key *key,
                    ND_UNUSED struct nd_kernel_answer *answer)
{
    return -ENOPKG;
}

void nd_program_unload(ND_UNUSED struct nd_program *program)
{
}
