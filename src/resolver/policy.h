/* Every timing and allowance of the resolver, with its reason. docs/faults.md gives the same policy
 * to operators. */
#pragma once

/* How long a query waits. */
enum {
    /* Just under the 5 s after which stub resolvers and dig give up, so they hear why it failed. */
    ND_WAIT_MS = 4500,

    /* A fetch covers both tries of a stub resolver and no more, so a forwarding loop cannot keep
     * it alive. If no query joins it, it ends just after the wait of the last one. */
    ND_FETCH_MS = 10000,
    ND_FETCH_AFTER_QUERY_MS = 5000,

    /* Where a server has just failed, a query waits only as long as a quick answer would take. */
    ND_SHORT_WAIT_TRIPS = 3,
    ND_SHORT_WAIT_MIN_MS = 50,

    /* For the target of an alias. The server's own chain still reaches a stub with `timeout:1`. */
    ND_FOLLOW_MS = 800,
    ND_FOLLOW_DEPTH = 8, /* fetches that may wait for each other, as a chain can be endless */

    /* A fetch that takes longer counts as slow in the statistics. */
    ND_SLOW_FETCH_MS = 250,
};

/* When expired data is given. */
enum {
    /* A fetch is late after this, plus the server's usual time, or the path's for a refresh. It
     * leaves room for two re-sends. */
    ND_LATE_MS = 350,

    /* Data that expired long ago is more likely wrong, so the server gets the time that RFC 8767
     * section 5 suggests. */
    ND_OLD_AFTER_MS = 30000,
    ND_LATE_FOR_OLD_MS = 1800,

    ND_STALE_TTL_S = 30, /* RFC 8767 section 4 */
};

/* Sending again. */
enum {
    ND_MAX_SENDS = 3, /* to one server over one transport (RFC 9520 section 3.1) */

    /* The first re-send comes after twice the server's usual time, within these bounds, or later on
     * a slow path. The lower bound is above the pauses of a busy machine. */
    ND_TIMEOUT_MIN_MS = 100,
    ND_TIMEOUT_MAX_MS = 250,
    ND_TIMEOUT_UNKNOWN_MS = 150,

    /* A cluster's DNS has its names in memory, apart from the targets of ExternalName Services. If
     * it has answered others since, the first re-send needs no such margin. */
    ND_TIMEOUT_PASSED_OVER_MS = 25,

    /* The last re-send waits this long, which puts it over a second after the first send. A server
     * that limits queries by the second has room again by then. */
    ND_LAST_RESEND_MS = 800,

    /* A further query for the same question is passed on once nothing has been sent for this long.
     * It is the shortest timeout that a stub resolver can have. */
    ND_PASS_ON_MS = 1000,

    /* A repeat that comes sooner than this is a duplicate, and no sign that the client has given
     * up. */
    ND_EARLIEST_RETRY_MS = 250,

    /* Nor is musl's repeat, halfway through its one wait of 5 s. The others wait for whole seconds.
     */
    ND_MUSL_REPEAT_MS = 2500,
    ND_MUSL_REPEAT_SLACK_MS = 100,

    /* The allowance of each server: one re-send for every two first sends, a store for bursts,
     * and a trickle so that a quiet host never runs dry. The reserve is for first re-sends that a
     * client waits for. */
    ND_SENDS_PER_RESEND = 2,
    ND_RESEND_BURST = 100,
    ND_RESEND_RESERVE = 25,
    ND_RESEND_TRICKLE_MS = 1000,

    /* A server that is up has a name to itself for this long, or for some round trips on a slow
     * path. Then the next server is asked too, within the two tries of a stub with `timeout:1`. */
    ND_HEAD_START_MS = 1500,
    ND_HEAD_START_TRIPS = 4,

    /* A client that asks again gets a later server's denial only once each earlier server has had
     * this long, which is a little under the shortest timeout of a stub resolver. */
    ND_FAIR_CHANCE_MS = 900,
};

/* A server's health. */
enum {
    /* Silence is counted in beats of at least this length. A probe follows the second beat and the
     * third, so that one slow name does not look like a dead server. The fourth makes it suspect.
     */
    ND_BEAT_MS = 100,
    ND_BEATS_TO_PROBE = 2,
    ND_BEATS_TO_SUSPECT = 4,

    /* A stub resolver's own first try has timed out by now, so the outage is proven. */
    ND_DOWN_MS = 5000,
    ND_PROBE_MS = 500,

    /* A server that is down still gets eight queries a second, from all its zones together. With
     * the short wait they hold half a thread of an application. The burst is two tries of a
     * lookup's two questions. */
    ND_OUTAGE_QUERY_MS = 125,
    ND_OUTAGE_QUERY_BURST = 4,

    /* One very slow name may move the server's usual time only so far. */
    ND_SAMPLE_MAX_MS = 2000,

    /* A new TLS connection takes two round trips before the query's own. */
    ND_TLS_TRIPS = 3,

    /* The probe for a forwarding loop is rare, and its name is believed only briefly, because
     * anyone who reads an upstream's log could ask for it. A loop is remembered for three probes.
     */
    ND_LOOP_PROBE_MS = 10000,
    ND_LOOP_PROBE_VALID_MS = 1000,
    ND_LOOP_MEMORY_MS = 3 * ND_LOOP_PROBE_MS,

    /* A server that has sent OPT speaks EDNS, so its silence is loss. What a server lacks, EDNS or
     * UDP, is tried again after a while, in case loss has misled us. */
    ND_EDNS_MEMORY_MS = 600000,
    ND_LACK_MEMORY_MS = 300000,
};

/* Connections to one server. */
enum {
    /* A dnsmasq takes only 20 from all its clients. The fifth is kept for queries that cannot
     * overflow to UDP. TLS gets more, as none of its queries can. */
    ND_TCP_CONNECTIONS = 5,
    ND_TLS_CONNECTIONS = 8,

    /* The queries that one connection takes before its first reply. Each quick reply allows one
     * more. */
    ND_FIRST_PIPELINE_LEN = 2,
    ND_OUT_OF_ORDER_PIPELINE_LEN = 32,

    /* TCP mends loss by itself, so a query that is first in line on a connection is slow rather
     * than lost. After this long the connection may be dead, and another is tried. */
    ND_CONNECTION_SILENT_MS = 1000,

    /* Only three replaced connections stay open for their replies. At this pace each has a whole
     * wait. */
    ND_REPLACEMENT_MS = ND_WAIT_MS / 3,

    /* Replies out of order are believed for a while only, as another server may take the address.
     */
    ND_OUT_OF_ORDER_MS = 300000,

    /* How often a query that has found every connection blocked looks again. */
    ND_CONNECTION_POLL_MS = 10,

    /* A server that has closed a connection after one reply gets no lines for this long. It may
     * only have been restarting. */
    ND_NO_PIPELINING_MS = 10000,
};

/* Failures. */
enum {
    /* After a failed fetch, expired data is given at once and refreshes pause, for 1, 2 and then
     * 4 s (RFC 9520 section 3.2). */
    ND_HOLD_MS = 1000,
    ND_HOLD_DOUBLINGS = 2,
    ND_HOLD_MEMORY_MS = 10000,

    /* A query with nothing cached meets a held error only after this many fetches in a row have
     * failed. So the tries of one lookup all reach the server, as they would without a cache. */
    ND_FAILURES_TO_HOLD = 3,
};

/* How long answers are kept. */
enum {
    /* For an answer that may soon be bettered: a denial without SOA, a later server's records while
     * an earlier server is not down, and a chain of aliases whose target could not be had. */
    ND_BRIEF_TTL_S = 5,

    /* For a name that is blocked or pinned, so that clients soon notice when it no longer is. */
    ND_OVERRIDE_TTL_S = 5,

    /* An upstream that is a cache rounds its TTLs, so its copy may outlive ours by about a second.
     * We ask just after ours ends, and again until it has a new one. */
    ND_COUNTDOWN_FIRST_MS = 30,
    ND_COUNTDOWN_AGAIN_MS = 320,
    ND_COUNTDOWN_GRACE_MS = 1200,
};

/* Refreshes. */
enum {
    /* An entry is in use for two lifetimes after a query. If the next query comes later than that
     * but within six, the name is merely rare, and stays in use for ten. */
    ND_STEADY_LIFETIMES = 2,
    ND_NEAR_MISS_LIFETIMES = 6,
    ND_SPARSE_LIFETIMES = 10,

    /* A refresh starts in the last twentieth of a lifetime, and early enough for two re-sends. */
    ND_REFRESH_LEAD_PARTS = 20,
    ND_REFRESH_LEAD_MS = 500,

    /* An entry whose refresh cannot start is looked at again after one to two times this. Before
     * it expires, it gets further chances down to the last tenth of a second. */
    ND_RECHECK_MS = 500,
    ND_LAST_CHANCE_MS = 100,

    /* Each refresh spends a hit. A zone saves up only this many, so that the hits of a busy minute
     * do not pay for much in a quiet one. */
    ND_SAVED_HITS_MAX = 1000,

    /* An entry with this many hits in a lifetime would be fetched again right after it expired, so
     * its refresh adds next to nothing to the upstream's load. The others are speculative. */
    ND_BUSY_HITS = 4,

    /* The rate of speculative refreshes is halved, as often as the effect can show, while over 5%
     * of the last 256 or so first sends are overdue. That is well above a poor link's random loss.
     * It then creeps up, so that a server's limit is seldom met again. */
    ND_OVERDUE_WINDOW = 256,
    ND_OVERDUE_PERCENT = 5,
    ND_SLOW_DOWN_MS = ND_TIMEOUT_MIN_MS,
    ND_SPECULATION_MIN_RATE = 25,
    ND_SPECULATION_GROWTH_MS = 200, /* for each further refresh a second */
};

/* Search walks, in a cluster's domain. */
enum {
    /* CoreDNS obeys RFC 8020 down to SERVICE.NAMESPACE.svc and no further: it denies the
     * `_tcp.SERVICE` between a Service and its SRV records. */
    ND_WITNESS_DEPTH = 3,

    /* A rewrite rule can make a name exist below a witness. So a denial that is still asked for is
     * checked again after the first time, and no witness extends one past the second. Both are cut
     * short by up to the third, to spread the checks. */
    ND_DENIAL_RECHECK_MS = 300000,
    ND_DENIAL_TRUST_MS = 900000,
    ND_DENIAL_SPREAD_MS = 60000,

    /* A denial is extended this long before it expires, which is after its witness's refresh. */
    ND_EXTENSION_LEAD_MS = 400,

    /* How long we remember that the upstream gives denials from a cache of its own. */
    ND_UPSTREAM_CACHE_MEMORY_MS = 600000,

    /* The allowance of a zone for guesses that no client's query or hit has paid for yet. */
    ND_GUESS_ALLOWANCE = 100,
};
