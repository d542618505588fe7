#include "audit.h"

#include <inttypes.h>
#include <string.h>

#define GUESS_ALLOWANCE 100
#define LOOP_PROBE "neardns-"

#define CONVICT(audit, offence, now_ms, format, ...)                                               \
    do {                                                                                           \
        char *text_ = (audit)->findings.first[offence];                                            \
        if (!*text_)                                                                               \
            snprintf(text_, sizeof(*(audit)->findings.first), "at %" PRIu64 " ms " format, now_ms, \
                     __VA_ARGS__);                                                                 \
    } while (0)

const char *const offence_names[OFFENCES] = {
    [OFFENCE_EXCESS] = "a server was sent too much",
    [OFFENCE_INVENTED_DENIAL] = "a denial that no server gave",
    [OFFENCE_OLD_DENIAL] = "a new name was denied for too long",
    [OFFENCE_OLD_ADDRESS] = "a deleted name was answered for too long",
    [OFFENCE_LEAK] = "a name left its zone, or went outside unasked",
};

static const char *text_of(const struct audit *audit, int name)
{
    return names_text(&audit->world->names, name);
}

void audit_query(struct audit *audit, struct question question)
{
    audit->asked[world_zone(audit->world, question.name)]++;
    audit->names[question.name].asked = true;
}

/* What neardns sends */

static uint64_t allowed_sends(const struct audit *audit, enum zone zone, uint64_t now_ms)
{
    uint64_t first = audit->asked[zone] + (zone == ZONE_CLUSTER ? GUESS_ALLOWANCE : 0);
    return audit->world->calm ? first : first + first / 2 + 100 + 3 * now_ms / 1000;
}

/* The names that neardns makes up for its probes say nothing of any client. */
static bool is_probe(const struct nd_key *key)
{
    const char *first_label = (const char *)key->question + 1;
    return nd_key_class(key) == ND_CLASS_CH ||
           strncmp(first_label, LOOP_PROBE, strlen(LOOP_PROBE)) == 0;
}

static void check_destination(struct audit *audit, enum zone zone, int name, uint64_t now_ms)
{
    bool asked = audit->names[name].asked;
    enum zone home = world_zone(audit->world, name);
    if (zone == ZONE_DEFAULT ? !asked || home != zone : name != NAME_FOREIGN && home != zone)
        CONVICT(audit, OFFENCE_LEAK, now_ms, "zone %u was sent %s", zone, text_of(audit, name));
    audit->findings.unasked_sends += !asked;
}

void audit_send(struct audit *audit, enum zone zone, unsigned server, const struct nd_key *key,
                const struct response *response, uint64_t now_ms)
{
    if (!is_probe(key))
        check_destination(audit, zone, response->question.name, now_ms);
    if (response->kind != RESPONSE_PORT_CLOSED &&
        ++audit->sent[zone][server] > allowed_sends(audit, zone, now_ms))
        CONVICT(audit, OFFENCE_EXCESS, now_ms,
                "server %u of zone %u had %u queries for the stubs' %u", server, zone,
                audit->sent[zone][server], audit->asked[zone]);
}

/* What neardns answers */

static bool is_empty(const struct response *reply)
{
    return reply->rcode == ND_NOERROR && !reply->address_count && !reply->truncated && !reply->lame;
}

void audit_server_reply(struct audit *audit, const struct response *reply, uint64_t sent_ms,
                        uint64_t now_ms)
{
    uint64_t *slowest_ms = &audit->slowest_ms[world_zone(audit->world, reply->question.name)];
    *slowest_ms = ND_MAX(*slowest_ms, now_ms - sent_ms);
    if (reply->rcode == ND_NXDOMAIN)
        audit->names[reply->question.name].denied_ms = now_ms;
    else if (reply->address_count)
        audit->names[reply->question.name].found_ms = now_ms;
    else if (is_empty(reply))
        audit->names[reply->question.name].empty_ms[reply->question.aaaa] = now_ms;
}

static void check_source(struct audit *audit, const struct response *reply, uint64_t now_ms)
{
    __auto_type history = &audit->names[reply->question.name];
    if ((reply->rcode == ND_NXDOMAIN && !history->denied_ms) ||
        (is_empty(reply) && !history->empty_ms[reply->question.aaaa]))
        CONVICT(audit, OFFENCE_INVENTED_DENIAL, now_ms, "%s got %s",
                text_of(audit, reply->question.name), response_text(reply).s);
}

/* How long neardns may cache an answer in the cluster's domain. */
static uint64_t lifetime_ms(const struct audit *audit, bool is_denial)
{
    unsigned max_ttl_s = is_denial ? CLUSTER_MAX_NEGATIVE_TTL_S : CLUSTER_MAX_TTL_S;
    return ND_MIN(audit->world->ttl_s, max_ttl_s) * 1000;
}

static void count_cases(struct audit *audit, const struct response *reply, bool healthy,
                        uint64_t now_ms)
{
    __auto_type history = &audit->names[reply->question.name];
    if (reply->rcode == ND_NXDOMAIN) {
        history->told_denial = true;
        audit->findings.vouched_denials +=
            healthy && now_ms > history->denied_ms + lifetime_ms(audit, true);
    } else if (reply->address_count && history->told_denial &&
               audit->world->names.all[reply->question.name].life.from_ms) {
        history->told_denial = false;
        audit->findings.creations_seen++;
    }
}

bool audit_reply(struct audit *audit, const struct response *reply, bool healthy, uint64_t now_ms)
{
    int name = reply->question.name;
    check_source(audit, reply, now_ms);
    if (world_zone(audit->world, name) != ZONE_CLUSTER)
        return false;
    count_cases(audit, reply, healthy, now_ms);

    struct life life = audit->world->names.all[name].life;
    uint64_t changed_ms = life_changed_ms(life, now_ms);
    bool exists = life_includes(life, now_ms);
    bool outdated = changed_ms && (exists ? reply->rcode == ND_NXDOMAIN : reply->address_count > 0);

    /* A faulty server may give the old answer after the change. */
    uint64_t said_ms = exists ? audit->names[name].denied_ms : audit->names[name].found_ms;
    if (outdated && healthy &&
        now_ms > ND_MAX(changed_ms + audit->slowest_ms[ZONE_CLUSTER], said_ms) +
                     lifetime_ms(audit, exists))
        CONVICT(audit, exists ? OFFENCE_OLD_DENIAL : OFFENCE_OLD_ADDRESS, now_ms,
                "%s had changed %" PRIu64 " ms ago", text_of(audit, name), now_ms - changed_ms);
    return outdated;
}
