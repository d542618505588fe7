/* This preloaded library makes libbpf's bpf_link_create() fail as on a kernel without tcx. */
#include <errno.h>

int bpf_link_create(void);

int bpf_link_create(void)
{
    errno = EINVAL;
    return -EINVAL;
}
