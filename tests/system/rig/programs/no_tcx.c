/* Preloaded, stands in for libbpf's function and fails as it does on a kernel without tcx. */
#include <errno.h>

int bpf_link_create(void);

int bpf_link_create(void)
{
    errno = EINVAL;
    return -EINVAL;
}
