#include "node/probe.h"

#include <errno.h>
#include <string.h>

#include "util/macro.h"

void nd_probe_init(struct nd_probe *probe, const struct nd_addresses *addresses,
                   const struct nd_name *name, uint32_t priority)
{
    *probe = (struct nd_probe){
        .addresses = addresses,
        .name = name,
        .priority = priority,
        .failed_address = addresses->at,
    };
    for (size_t i = 0; i < addresses->count; i++)
        probe->fds[i] = -1;
}

static void reset_one(struct nd_probe *probe, size_t i)
{
    nd_closep(&probe->fds[i]);
    probe->fds[i] = -1;
    probe->answered[i] = false;
}

void nd_probe_reset(struct nd_probe *probe)
{
    for (size_t i = 0; i < probe->addresses->count; i++)
        reset_one(probe, i);
}

/* Returns 0 or the socket's negative errno. */
static int ask(struct nd_probe *probe, size_t i, const struct nd_node_report *report)
{
    const union nd_addr *addr = &probe->addresses->at[i];
    int *fd = &probe->fds[i];
    if (*fd < 0) {
        *fd = socket(addr->sa.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (*fd < 0 ||
            setsockopt(*fd, SOL_SOCKET, SO_PRIORITY, &probe->priority, sizeof(probe->priority)) ||
            connect(*fd, &addr->sa, nd_addr_size(addr)))
            return -errno;
    }
    uint8_t msg[ND_PROBE_MAX];
    return send(*fd, msg, nd_probe_write(probe->name->wire, report, msg), 0) < 0 ? -errno : 0;
}

/* Returns 0, -EBADMSG if the last reply is an error, or the socket's negative errno. An empty
 * answer counts as success, because the name has no A record in an IPv6 cluster. */
static int read_replies(struct nd_probe *probe, size_t i)
{
    int ret = 0;
    uint8_t reply[ND_UDP_PLAIN_MAX];
    for (ssize_t len; (len = recv(probe->fds[i], reply, sizeof(reply), 0)) >= 0;) {
        probe->answered[i] =
            len >= ND_HEADER_SIZE && (nd_get16(reply + ND_AT_FLAGS) & ND_RCODE_MASK) == ND_NOERROR;
        probe->flags[i] = nd_probe_reply_flags(reply, len);
        ret = probe->answered[i] ? 0 : -EBADMSG;
    }
    return errno == EAGAIN ? ret : -errno;
}

static enum nd_state step_one(struct nd_probe *probe, size_t i, const struct nd_node_report *report)
{
    int ret = ask(probe, i, report) ?: read_replies(probe, i);
    if (ret == 0)
        return probe->answered[i] ? ND_INTERCEPTING : ND_NO_REPLY;
    if (ret == -EBADMSG)
        return ND_BAD_REPLY;

    /* Open a new socket next time. A connected socket keeps its source address, which the node may
     * no longer have. */
    reset_one(probe, i);
    return ret == -ECONNREFUSED ? ND_NO_DAEMON : ret == -EPERM ? ND_FIREWALL : ND_SETUP;
}

enum nd_state nd_probe_step(struct nd_probe *probe, const struct nd_node_report *report)
{
    enum nd_state worst = ND_INTERCEPTING;
    for (size_t i = 0; i < probe->addresses->count; i++) {
        enum nd_state state = step_one(probe, i, report);
        if (state != ND_INTERCEPTING && (worst == ND_INTERCEPTING || worst == ND_NO_REPLY)) {
            worst = state;
            probe->failed_address = &probe->addresses->at[i];
        }
    }
    if (worst == ND_INTERCEPTING)
        memset(probe->answered, 0, sizeof(probe->answered));
    return worst;
}

bool nd_probe_has_flag(const struct nd_probe *probe, uint8_t flag)
{
    for (size_t i = 0; i < probe->addresses->count; i++)
        if (probe->flags[i] & flag)
            return true;
    return false;
}

bool nd_probe_others_answer(struct nd_probe *probe, const struct nd_node_report *report)
{
    bool answer = false;
    for (size_t i = 0; i < probe->addresses->count; i++) {
        read_replies(probe, i);
        answer |= probe->answered[i] && !(probe->flags[i] & ND_DAEMON_REPLIED);
        reset_one(probe, i);
        ask(probe, i, report);
    }
    return answer;
}
