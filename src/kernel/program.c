#include "kernel/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "util/macro.h"

#define LOOPBACK_INDEX 1
#define TCX_INGRESS 46 /* BPF_TCX_INGRESS, which older headers lack */
#define FILTER_PRIORITY 53
#define FILTER_HANDLE_BASE 0x6e640000 /* "nd" in ASCII, far from the handles that people choose */
#define FILTER_HANDLES 64

static _Alignas(8) const uint8_t object_bytes[] = {
#include "object.h"
};

static const char *const map_names[ND_MAPS] = {
    [ND_MAP_ANSWERS] = "neardns_answers",
    [ND_MAP_TAILS] = "neardns_tails",
    [ND_MAP_ALLOWED] = "neardns_allowed",
    [ND_MAP_TALLIES] = "neardns_tallies",
};

static int keep_what_is_needed(struct nd_program *program, const struct bpf_object *object)
{
    void *shared = mmap(NULL, sizeof(*program->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_object__find_map_fd_by_name(object, "neardns_shared"), 0);
    if (shared == MAP_FAILED)
        return -errno;
    program->shared = shared;

    for (size_t map = 0; map < ND_MAPS; map++) {
        program->maps[map] =
            fcntl(bpf_object__find_map_fd_by_name(object, map_names[map]), F_DUPFD_CLOEXEC, 0);
        if (program->maps[map] < 0)
            return -errno;
    }
    program->fd =
        fcntl(bpf_program__fd(bpf_object__next_program(object, NULL)), F_DUPFD_CLOEXEC, 0);
    return program->fd < 0 ? -errno : 0;
}

/* Whether the process has the capabilities that the program needs. This is checked before loading,
 * because without CAP_PERFMON the verifier fails in the same way as on an old kernel. */
static bool is_permitted(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
    syscall(SYS_capget, &header, held);

    uint64_t have = (uint64_t)held[1].effective << 32 | held[0].effective;
    bool may_load = have >> CAP_SYS_ADMIN & 1 || (have >> CAP_BPF & have >> CAP_PERFMON & 1);
    return may_load && have >> CAP_NET_ADMIN & 1;
}

int nd_program_load(struct nd_program *program)
{
    *program = (struct nd_program){ .fd = -1, .hold_fd = -1 };
    for (size_t map = 0; map < ND_MAPS; map++)
        program->maps[map] = -1;
    if (!is_permitted())
        return -EPERM;

    /* Silence libbpf, because the daemon logs a failure in one line. Set LIBBPF_LOG_LEVEL to see
     * the verifier's output. */
    if (!getenv("LIBBPF_LOG_LEVEL"))
        libbpf_set_print(NULL);

    struct bpf_object *object = bpf_object__open_mem(object_bytes, sizeof(object_bytes), NULL);
    if (!object)
        return -errno;

    int ret = bpf_object__load(object);
    if (ret == 0)
        ret = keep_what_is_needed(program, object);
    bpf_object__close(object);
    return ret;
}

/* Claims and returns the lowest filter handle that no running daemon has, or returns a negative
 * errno. A daemon claims a handle by binding an abstract socket named after it. Such a name belongs
 * to this network namespace, and is released when the process ends. */
static int claim_handle(struct nd_program *program)
{
    program->hold_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (program->hold_fd < 0)
        return -errno;

    for (int handle = 1; handle <= FILTER_HANDLES; handle++) {
        struct sockaddr_un name = { .sun_family = AF_UNIX };
        int len =
            snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "neardns/filter/%d", handle);
        if (bind(program->hold_fd, (struct sockaddr *)&name,
                 offsetof(struct sockaddr_un, sun_path) + 1 + len) == 0)
            return handle;
    }
    return -errno;
}

/* Attaches the program as a classic tc filter, which is the only way before Linux 6.6. A filter
 * outlives the process, but it answers nothing once its lease has ended, and a later daemon
 * replaces it. The qdisc is never removed, because it may hold other programs' filters. */
static int attach_filter(struct nd_program *program)
{
    int handle = claim_handle(program);
    if (handle < 0)
        return handle;

    LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = LOOPBACK_INDEX, .attach_point = BPF_TC_INGRESS);
    LIBBPF_OPTS(bpf_tc_opts, filter, .prog_fd = program->fd, .flags = BPF_TC_F_REPLACE,
                .handle = FILTER_HANDLE_BASE + handle, .priority = FILTER_PRIORITY);

    int ret = bpf_tc_hook_create(&hook);
    return ret < 0 && ret != -EEXIST ? ret : bpf_tc_attach(&hook, &filter);
}

int nd_program_link(int program_fd, int ifindex)
{
    return bpf_link_create(program_fd, ifindex, TCX_INGRESS, NULL);
}

int nd_program_attach(struct nd_program *program)
{
    int ret = nd_program_link(program->fd, LOOPBACK_INDEX);
    program->is_filter = ret == -EINVAL;
    if (ret < 0)
        return program->is_filter ? attach_filter(program) : ret;
    program->hold_fd = ret;
    return 0;
}

void nd_program_unload(struct nd_program *program)
{
    if (program->shared)
        munmap(program->shared, sizeof(*program->shared));
    nd_closep(&program->hold_fd);
    for (size_t map = 0; map < ND_MAPS; map++)
        nd_closep(&program->maps[map]);
    nd_closep(&program->fd);
}

int nd_program_put(const struct nd_program *program, enum nd_map map, const void *key,
                   const void *value)
{
    return bpf_map_update_elem(program->maps[map], key, value, BPF_NOEXIST);
}

int nd_program_take(const struct nd_program *program, enum nd_map map, const void *key, void *value)
{
    return value ? bpf_map_lookup_and_delete_elem(program->maps[map], key, value)
                 : bpf_map_delete_elem(program->maps[map], key);
}

int nd_program_take_many(const struct nd_program *program, enum nd_map map, uint32_t *cursor,
                         void *keys, void *values, uint32_t *count)
{
    int ret = bpf_map_lookup_and_delete_batch(program->maps[map], cursor, cursor, keys, values,
                                              count, NULL);
    if (ret < 0 && ret != -ENOENT)
        *count = 0;
    return ret;
}

int nd_program_any_key(const struct nd_program *program, enum nd_map map, void *key)
{
    return bpf_map_get_next_key(program->maps[map], NULL, key);
}
