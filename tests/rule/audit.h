/* Checks single messages against what the stubs have asked and the servers have said. */
#pragma once

#include "message.h"

enum offence {
    OFFENCE_EXCESS,
    OFFENCE_INVENTED_DENIAL,
    OFFENCE_OLD_DENIAL,
    OFFENCE_OLD_ADDRESS,
    OFFENCE_LEAK,
    OFFENCES,
};

extern const char *const offence_names[OFFENCES];

struct findings {
    char first[OFFENCES][160]; /* describes the first offence of each kind, or is empty */

    /* These show that the checks had something to check. */
    unsigned unasked_sends; /* for names in the cluster's domain that no stub had asked for */
    /* denials that a witness kept fresh after their own TTL had run out */
    unsigned vouched_denials;
    unsigned creations_seen; /* addresses given for a name that neardns had denied */
};

/* To start an audit, set `world` and leave the rest zero. */
struct audit {
    const struct world *world;
    struct findings findings;
    unsigned asked[ZONES], sent[ZONES][SERVERS_MAX];
    uint64_t slowest_ms[ZONES]; /* the longest round trip so far */
    struct {
        bool asked, told_denial;
        uint64_t denied_ms;   /* when a server last said NXDOMAIN, or 0 */
        uint64_t found_ms;    /* when a server last gave addresses */
        uint64_t empty_ms[2]; /* when a server last said "no data", for A and for AAAA */
    } names[NAMES + 1];
};

void audit_query(struct audit *audit, struct question question);

/* Checks a query that neardns sends upstream. `response` is what the server will send back. */
void audit_send(struct audit *audit, enum zone zone, unsigned server, const struct nd_key *key,
                const struct response *response, uint64_t now_ms);
void audit_server_reply(struct audit *audit, const struct response *reply, uint64_t sent_ms,
                        uint64_t now_ms);

/* Checks a reply to a stub. `healthy` says that no fault kept neardns from fetching a fresh answer.
 * Returns whether the reply is outdated, because its name has since been created or deleted. */
bool audit_reply(struct audit *audit, const struct response *reply, bool healthy, uint64_t now_ms);
