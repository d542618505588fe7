/* Every timing and allowance of the resolver, with its reason. docs/faults.md describes the same
 * policy for operators. */
#pragma once

/* How long a query waits. */
enum {
    /* The longest that a query waits. It is just under the 5 s after which stub resolvers and dig
     * give up, so they still receive the reason for the failure. */
    ND_WAIT_MS = 4500,

    /* A fetch lasts long enough for both tries of a stub resolver and no longer, so a forwarding
     * loop cannot keep it alive. It ends sooner if no further query joins it: just after the last
     * query has stopped waiting. */
    ND_FETCH_MS = 10000,
    ND_FETCH_AFTER_QUERY_MS = 5000,

    /* If a server has just failed, a query waits only as long as a quick answer would take: this
     * many round trips, and at least the minimum. */
    ND_SHORT_WAIT_TRIPS = 3,
    ND_SHORT_WAIT_MIN_MS = 50,

    /* How long a fetch waits for the target of an alias. If the target does not come, there is
     * still time for the server's own chain to reach a stub with `timeout:1`. */
    ND_FOLLOW_MS = 800,
    ND_FOLLOW_DEPTH = 8, /* how many fetches may wait in a row, as a chain can be endless */

    /* A fetch that takes longer counts as slow in the statistics. */
    ND_SLOW_FETCH_MS = 250,
};

/* When a stale answer is given. */
enum {
    /* A fetch counts as late after this time plus the server's usual reply time, or for a refresh
     * plus the network's round trip. That leaves room for two re-sends. */
    ND_LATE_MS = 350,

    /* An answer that expired more than ND_OLD_AFTER_MS ago is more likely to be wrong. Before it is
     * used, the server gets the time that RFC 8767 section 5 suggests. */
    ND_OLD_AFTER_MS = 30000,
    ND_LATE_FOR_OLD_MS = 1800,

    ND_STALE_TTL_S = 30, /* RFC 8767 section 4 */
};

/* Sending again. */
enum {
    ND_MAX_SENDS = 3, /* to one server over one transport (RFC 9520 section 3.1) */

    /* The first re-send comes after twice the server's usual reply time, within these bounds, or
     * later on a slow path. The lower bound is longer than the pauses of a busy machine. */
    ND_TIMEOUT_MIN_MS = 100,
    ND_TIMEOUT_MAX_MS = 250,
    ND_TIMEOUT_UNKNOWN_MS = 150,

    /* A cluster's DNS server has its names in memory, apart from the targets of ExternalName
     * Services. If it has answered other queries since a send, that send was probably lost, and the
     * first re-send may come this early. */
    ND_TIMEOUT_PASSED_OVER_MS = 25,

    /* The last re-send waits this long, which puts it over a second after the first send. A server
     * that limits queries by the second has room again by then. */
    ND_LAST_RESEND_MS = 800,

    /* A further query for the same question is passed on to the server once nothing has been sent
     * for this long. This is the shortest timeout that a stub resolver can have. */
    ND_PASS_ON_MS = 1000,

    /* A repeated query that comes sooner than this is a duplicate, and does not mean that the
     * client has timed out. */
    ND_EARLIEST_RETRY_MS = 250,

    /* musl repeats a query halfway through its single wait of 5 s, which is no timeout either. It
     * can be recognised because other stub resolvers wait for whole seconds. */
    ND_MUSL_REPEAT_MS = 2500,
    ND_MUSL_REPEAT_SLACK_MS = 100,

    /* Each server has an allowance for re-sends. It grows by one for every two first sends, and by
     * one a second so that a quiet host never runs out. It holds enough for a burst. Its last part
     * is reserved for first re-sends that a client is waiting for. */
    ND_SENDS_PER_RESEND = 2,
    ND_RESEND_BURST = 100,
    ND_RESEND_RESERVE = 25,
    ND_RESEND_TRICKLE_MS = 1000,

    /* A server that is up is the only one asked for this long, or for some round trips on a slow
     * path. Then the next server is asked too, which is still within the two tries of a stub with
     * `timeout:1`. */
    ND_HEAD_START_MS = 1500,
    ND_HEAD_START_TRIPS = 4,

    /* A client that asks again gets a later server's denial only once each earlier server has had
     * this long, which is a little under the shortest timeout of a stub resolver. */
    ND_FAIR_CHANCE_MS = 900,
};

/* A server's health. */
enum {
    /* A server's silence is counted in intervals, called beats, of at least this length. A probe is
     * sent after the second beat and after the third, so that one slow name does not look like a
     * dead server. After the fourth beat the server is suspect. */
    ND_BEAT_MS = 100,
    ND_BEATS_TO_PROBE = 2,
    ND_BEATS_TO_SUSPECT = 4,

    /* A server is down after this much silence. By then a stub resolver's first try would have
     * timed out without neardns too. */
    ND_DOWN_MS = 5000,
    ND_PROBE_MS = 500,

    /* A server that is down is still sent eight queries a second, from all its zones together; the
     * code calls them outage queries. As each waits only briefly, together they occupy about half a
     * thread of an application. The burst covers two tries of a lookup's A and AAAA queries. */
    ND_OUTAGE_QUERY_MS = 125,
    ND_OUTAGE_QUERY_BURST = 4,

    /* A reply time counts as at most this, so that one very slow name does not distort the server's
     * usual time. */
    ND_SAMPLE_MAX_MS = 2000,

    /* A new TLS connection takes two round trips before the query's own. */
    ND_TLS_TRIPS = 3,

    /* The probe for a forwarding loop is sent rarely. A query for its name counts as evidence of a
     * loop only briefly, because anyone who reads an upstream's log could ask for that name. A loop
     * is remembered for the time of three probes. */
    ND_LOOP_PROBE_MS = 10000,
    ND_LOOP_PROBE_VALID_MS = 1000,
    ND_LOOP_MEMORY_MS = 3 * ND_LOOP_PROBE_MS,

    /* A server that has sent an OPT record supports EDNS, so its silence means loss and not a
     * problem with EDNS. If a server seems to lack EDNS or UDP, that is tested again after a while,
     * because packet loss can look the same. */
    ND_EDNS_MEMORY_MS = 600000,
    ND_LACK_MEMORY_MS = 300000,
};

/* Connections to one server. */
enum {
    /* dnsmasq accepts only 20 connections from all its clients together. The fifth TCP connection
     * is reserved for queries that cannot overflow to UDP. TLS gets more connections, because no
     * TLS query can overflow. */
    ND_TCP_CONNECTIONS = 5,
    ND_TLS_CONNECTIONS = 8,

    /* How many queries may wait on one connection before its first reply, for a server that answers
     * in order and for a server that does not. Each quick reply allows one more. */
    ND_FIRST_PIPELINE_LEN = 2,
    ND_OUT_OF_ORDER_PIPELINE_LEN = 32,

    /* TCP repairs loss by itself, so the first query on a connection is slow rather than lost.
     * After this long the connection may be dead, and another connection is tried. */
    ND_CONNECTION_SILENT_MS = 1000,

    /* Only three replaced connections stay open for their replies. If connections are replaced no
     * faster than this, each stays open for as long as a query waits. */
    ND_REPLACEMENT_MS = ND_WAIT_MS / 3,

    /* That a server answers out of order is remembered only for a while, because another server may
     * take over its address. */
    ND_OUT_OF_ORDER_MS = 300000,

    /* How often a query that has found every connection blocked looks again. */
    ND_CONNECTION_POLL_MS = 10,

    /* If a server closes a connection after one reply, no queries are pipelined to it for this
     * long. The time is short because the server may only have been restarting. */
    ND_NO_PIPELINING_MS = 10000,
};

/* Failures. */
enum {
    /* After a failed fetch, a stale answer is given at once and the question is not refreshed. This
     * lasts 1 s, then 2 s after a second failure, and 4 s after each further failure (RFC 9520
     * section 3.2). The count of failures is remembered for ND_HOLD_MEMORY_MS longer. */
    ND_HOLD_MS = 1000,
    ND_HOLD_DOUBLINGS = 2,
    ND_HOLD_MEMORY_MS = 10000,

    /* A query with nothing cached is given the remembered error only after this many fetches in a
     * row have failed. So all the tries of one lookup reach the server, as they would without a
     * cache. */
    ND_FAILURES_TO_HOLD = 3,
};

/* How long answers are kept. */
enum {
    /* The TTL of an answer that may soon be replaced by a better answer: a denial without an SOA
     * record, a later server's records while an earlier server is not down, or a chain of aliases
     * whose target could not be fetched. */
    ND_BRIEF_TTL_S = 5,

    /* The TTL of a blocked or pinned name, which is short so that clients soon notice when the
     * override ends. */
    ND_OVERRIDE_TTL_S = 5,

    /* An upstream that is a cache rounds its TTLs, so its copy of an answer may outlive the entry
     * here by about a second. neardns asks just after the entry expires, and repeats that until the
     * upstream has a new copy. The entry counts as fresh for the grace period meanwhile. */
    ND_COUNTDOWN_FIRST_MS = 30,
    ND_COUNTDOWN_AGAIN_MS = 320,
    ND_COUNTDOWN_GRACE_MS = 1200,
};

/* Refreshes. */
enum {
    /* An entry is in use for two lifetimes (TTLs) after a query. If the next query comes later than
     * that but within six lifetimes, the name is rare rather than abandoned, and each query then
     * keeps it in use for ten. */
    ND_STEADY_LIFETIMES = 2,
    ND_NEAR_MISS_LIFETIMES = 6,
    ND_SPARSE_LIFETIMES = 10,

    /* A refresh starts in the last twentieth of a lifetime, and early enough for two re-sends. */
    ND_REFRESH_LEAD_PARTS = 20,
    ND_REFRESH_LEAD_MS = 500,

    /* If an entry's refresh cannot start, it is tried again after one to two times ND_RECHECK_MS. A
     * refresh that the budget or a suspect server has put off is tried again halfway to the entry's
     * expiry, until only ND_LAST_CHANCE_MS is left. */
    ND_RECHECK_MS = 500,
    ND_LAST_CHANCE_MS = 100,

    /* Each refresh spends a hit. A zone saves up only this many hits, so that a busy minute does
     * not pay for many refreshes in a quiet minute. */
    ND_SAVED_HITS_MAX = 1000,

    /* An entry with this many hits in a lifetime would be fetched again right after it expired, so
     * its refresh adds almost nothing to the upstream's load. The refresh of an entry with fewer
     * hits is called speculative. */
    ND_BUSY_HITS = 4,

    /* While over 5% of the last 256 or so first sends have had no reply in time, the rate of
     * speculative refreshes is halved. That share is well above the random loss of a poor link.
     * Each halving waits until the effect of the last can show. The rate then grows slowly, so that
     * it seldom hits the server's limit again. */
    ND_OVERDUE_WINDOW = 256,
    ND_OVERDUE_PERCENT = 5,
    ND_SLOW_DOWN_MS = ND_TIMEOUT_MIN_MS,
    ND_SPECULATION_MIN_RATE = 25,
    ND_SPECULATION_GROWTH_MS = 200, /* the time in which the rate grows by one a second */
};

/* Search walks, in a cluster's domain. */
enum {
    /* A witness is at most this many labels below the cluster's domain. CoreDNS obeys RFC 8020 down
     * to SERVICE.NAMESPACE.svc and no further: it denies the `_tcp.SERVICE` between a Service and
     * its SRV records. */
    ND_WITNESS_DEPTH = 3,

    /* A rewrite rule can make a name exist below a witness. So a denial that is still asked for is
     * itself fetched again after ND_DENIAL_RECHECK_MS, and no witness extends a denial past
     * ND_DENIAL_TRUST_MS. Both times are shortened by a random part of ND_DENIAL_SPREAD_MS, to
     * spread out those fetches. */
    ND_DENIAL_RECHECK_MS = 300000,
    ND_DENIAL_TRUST_MS = 900000,
    ND_DENIAL_SPREAD_MS = 60000,

    /* A witness extends a denial this long before the denial expires. By then the witness's own
     * refresh has begun. */
    ND_EXTENSION_LEAD_MS = 400,

    /* How long a zone remembers that its upstream gives denials from a cache of its own. */
    ND_UPSTREAM_CACHE_MEMORY_MS = 600000,

    /* How many guesses a zone may have made that no client's query or hit has paid for yet. */
    ND_GUESS_ALLOWANCE = 100,
};
