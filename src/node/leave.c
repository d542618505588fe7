#include "node/leave.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "node/firewall.h"
#include "node/nodelocal.h"
#include "node/routes.h"
#include "node/shared.h"
#include "node/sockets.h"
#include "util/clock.h"
#include "util/log.h"

#define ANSWER_WAIT_MS 5000 /* the daemon answers every query within 4.5 s */
#define CLOSE_WAIT_MS 10000
#define POLL_MS 100

struct search {
    const union nd_addr *addr;
    bool found;
};

static void compare(void *ctx, const union nd_addr *local)
{
    struct search *search = ctx;
    search->found |= nd_addr_same_host(local, search->addr);
}

static bool has_connections(const union nd_addr *addr)
{
    struct search search = { addr, false };
    nd_sockets_visit(addr->sa.sa_family, IPPROTO_TCP,
                     1 << TCP_ESTABLISHED | 1 << TCP_CLOSE_WAIT | 1 << TCP_FIN_WAIT1, compare,
                     &search);
    return search.found;
}

/* Waits for the daemon's pending answers and TCP connections. It can send replies only while the
 * routes keep its addresses local. */
static void drain(const struct nd_addresses *addresses)
{
    usleep(ANSWER_WAIT_MS * 1000);

    uint64_t end_ms = nd_now_ms() + CLOSE_WAIT_MS;
    ND_ADDRESSES_FOR_EACH (addr, addresses)
        while (has_connections(addr) && nd_now_ms() < end_ms)
            usleep(POLL_MS * 1000);
}

/* Returns 0, a negative errno, or 1 if nothing was removed because an instance is running. */
static int remove_all(const struct nd_addresses *addresses)
{
    ND_AUTO(nd_nft_freep) struct nft_ctx *nft = NULL;
    struct nd_shared_state shared;
    int ret = nd_shared_lock(&nft) ?: nd_shared_read_state(&shared);
    if (ret != 0)
        return ret;
    if (shared.instances > 0)
        return 1;

    /* If a step fails, the later steps still run, so that as little as possible is left behind. */
    bool removes_nodelocal = !nd_nodelocal_is_elsewhere(addresses);
    ret = nd_firewall_sync_nft(nft, NULL, removes_nodelocal);
    ret = nd_firewall_sync_legacy(NULL, removes_nodelocal) ?: ret;
    ret = (removes_nodelocal ? nd_nodelocal_remove_link() : 0) ?: ret;
    ret = nd_routes_remove() ?: ret;
    return nd_shared_remove(nft) ?: ret;
}

int nd_leave(const struct nd_addresses *addresses)
{
    struct nd_shared_state shared;
    int ret = nd_shared_read_state(&shared);
    if (ret != 0)
        return ret;

    if (shared.instances == 0) {
        drain(addresses);
        ret = remove_all(addresses);
        if (ret == 0)
            nd_log("removed the routes and rules");
        if (ret <= 0)
            return ret;
    }
    nd_log("leaving the routes and rules to another instance");
    return 0;
}

int nd_cleanup(const struct nd_addresses *addresses)
{
    int ret = remove_all(addresses);
    if (ret <= 0)
        return ret;

    nd_log("cannot clean up while an instance runs");
    nd_log("send that instance SIGTERM, or run `neardns-node pause` to stop intercepting");
    return -EBUSY;
}
