#include "node/bounce.h"

#include <errno.h>
#include <string.h>

#include "node/table.h"
#include "util/log.h"
#include "wire/tags.h"

/* A check may run while a test copy is still on its way, so the firewall is blamed only after this
 * many failed checks in a row. */
#define FAILED_CHECKS_LIMIT 4

/* The table for one address family, since `dup` does not exist in the family inet. %1$s is ip or
 * ip6, %2$s the type of its addresses, %3$s the table's name, and %4$s a match for sources that can
 * be bounced. %5$u to %8$u are the tags LEASED, BOUNCED, BOUNCE_TEST and TURNED.
 *
 * A query that TPROXY has diverted to a DNS proxy passes the input hook too. The match `socket
 * transparent 0` leaves such a query alone.
 *
 * A copy passes the firewall a second time, now on lo but still with the pod's address, and the
 * firewall may drop it. So every 150 ms, one query from each source is also copied as a test, and
 * the source is in the set in_doubt until that test copy arrives. Meanwhile the source's queries go
 * straight to the daemon. The query that starts a test is itself bounced if an earlier test copy
 * has arrived. At first a test from any source is enough (the set tests_arrive). Once the firewall
 * has dropped a test, only a test from the same source counts (the set passed).
 *
 * The chain `turned` sends the kernel cache's reply on to the pod. It runs before all other chains,
 * because Docker drops a packet for a container that comes in on another device. */
/* clang-format off */
#define SOURCES "type %2$s; flags dynamic; size 65535; gc-interval 250ms;"
#define COPY "dup to %1$s daddr"
#define TABLE \
    "create table %1$s %3$s { flags owner; }\n" \
    "table %1$s %3$s {\n" \
    "  flags owner\n" \
    "  set tested { " SOURCES " timeout 150ms; }\n" \
    "  set in_doubt { " SOURCES " timeout 10m; }\n" \
    "  set passed { " SOURCES " timeout 1d; }\n" \
    "  set tests_arrive { type inet_service; flags dynamic; size 64; }\n" \
    "  chain bounce { meta priority set %6$u " COPY " drop; }\n" \
    "  chain test { meta priority set %7$u " COPY " meta priority set 0; }\n" \
    "  chain doubted { limit rate 10/second update @in_doubt { %1$s saddr } goto test; }\n" \
    "  chain vouch_for_all { add @tests_arrive { udp dport }; }\n" \
    "  chain admitted {\n" \
    "    %1$s saddr @tested goto bounce\n" \
    "    %1$s saddr @in_doubt goto doubted\n" \
    "    add @in_doubt { %1$s saddr } jump test\n" \
    "    udp dport @tests_arrive goto bounce\n" \
    "    %1$s saddr @passed goto bounce\n" \
    "  }\n" \
    "  chain test_arrived {\n" \
    "    add @tested { %1$s saddr }\n" \
    "    delete @in_doubt { %1$s saddr }\n" \
    "    update @passed { %1$s saddr }\n" \
    "    jump vouch_for_all\n" \
    "    drop\n" \
    "  }\n" \
    "  chain input {\n" \
    "    type filter hook input priority 1000001\n" \
    "    meta priority %5$u meta l4proto udp %4$s socket transparent 0 goto admitted\n" \
    "    meta priority %7$u goto test_arrived\n" \
    "  }\n" \
    "  chain turned {\n" \
    "    type filter hook prerouting priority -1000000\n" \
    "    meta priority %8$u iif lo meta priority set 0 " COPY " drop\n" \
    "  }\n" \
    "}\n"
/* clang-format on */

/* IPv6 link-local sources are not bounced. A reply to such an address needs the device that the
 * query came in on, which is lost on the way through loopback. */
static const struct family {
    uint8_t id;
    const char *name, *address_type, *sources;
} families[] = {
    { NFPROTO_IPV4, "ip", "ipv4_addr", "" },
    { NFPROTO_IPV6, "ip6", "ipv6_addr", "ip6 saddr != fe80::/10" },
};

static bool has_family(const struct nd_addresses *addresses, const struct family *family)
{
    ND_ADDRESSES_FOR_EACH (addr, addresses)
        if (strcmp(nd_addresses_family(addr), family->name) == 0)
            return true;
    return false;
}

static void write_table(FILE *out, const struct family *family, const char *table)
{
    fprintf(out, TABLE, family->name, family->address_type, table, family->sources, ND_TAG_LEASED,
            ND_TAG_BOUNCED, ND_TAG_BOUNCE_TEST, ND_TAG_TURNED);
}

static int add_tables(struct nd_bounce *bounce)
{
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    bounce->nft = nd_nft_new();
    if (!bounce->nft || nd_script_init(&script) < 0)
        return -ENOMEM;

    for (const struct family *family = families; family < families + ND_LEN(families); family++)
        if (has_family(bounce->addresses, family))
            write_table(script.out, family, bounce->table);
    return nd_script_run(&script, bounce->nft,
                         "send pods' queries to the kernel cache, which needs nftables' dup and "
                         "socket; the daemon answers them");
}

static void note_element(void *found, ND_UNUSED const void *key, ND_UNUSED size_t len)
{
    *(bool *)found = true;
}

static bool has_pending_tests(const struct nd_bounce *bounce)
{
    bool found = false;
    for (size_t i = 0; i < ND_LEN(families); i++)
        nd_nft_set_visit(families[i].id, bounce->table, "in_doubt", note_element, &found);
    return found;
}

/* Makes each source pass a test of its own before any of its queries is bounced. */
static void require_own_tests(const struct nd_bounce *bounce)
{
    for (size_t i = 0; i < ND_LEN(families); i++) {
        char commands[256];
        snprintf(commands, sizeof(commands),
                 "flush chain %1$s %2$s vouch_for_all; flush set %1$s %2$s tests_arrive; "
                 "flush set %1$s %2$s passed",
                 families[i].name, bounce->table);
        nd_nft_run(bounce->nft, commands, NULL);
    }
}

static void check_tests(struct nd_bounce *bounce)
{
    bounce->failed_checks = has_pending_tests(bounce) ? bounce->failed_checks + 1 : 0;
    bool dropped = bounce->failed_checks >= FAILED_CHECKS_LIMIT;
    if (dropped && bounce->state == ND_BOUNCE_ON) {
        require_own_tests(bounce);
        nd_log("the firewall drops pods' queries on lo, so the daemon answers them in place of the "
               "kernel cache");
    }
    bounce->state = dropped ? ND_BOUNCE_DROPPED : ND_BOUNCE_ON;
}

void nd_bounce_review(struct nd_bounce *bounce, bool wanted)
{
    if (bounce->state == ND_BOUNCE_UNSUPPORTED)
        return;

    if (!wanted) {
        nd_bounce_deinit(bounce);
    } else if (bounce->state != ND_BOUNCE_OFF) {
        check_tests(bounce);
    } else if (add_tables(bounce) == 0) {
        bounce->state = ND_BOUNCE_ON;
    } else {
        nd_bounce_deinit(bounce);
        bounce->state = ND_BOUNCE_UNSUPPORTED;
    }
}

void nd_bounce_deinit(struct nd_bounce *bounce)
{
    nd_nft_freep(&bounce->nft);
    bounce->state = ND_BOUNCE_OFF;
    bounce->failed_checks = 0;
}

bool nd_bounce_is_supported(void)
{
    ND_AUTO(nd_nft_freep) struct nft_ctx *nft = nd_nft_new();
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    if (!nft || nd_script_init(&script) < 0)
        return false;
    nft_ctx_set_dry_run(nft, true);
    write_table(script.out, &families[0], ND_TABLE "-check");
    return nd_script_run(&script, nft, NULL) == 0;
}
