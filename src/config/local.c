/* Turns the settings `record` and `local-zone` into local records. */
#include "config/build.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <ldns/ldns.h>
#include <string.h>

#define DEFAULT_TTL_S 60
#define ALIAS_TARGETS "to a forwarded name or one in record or hosts, within 8 steps"

static void free_rr(ldns_rr **rr)
{
    ldns_rr_free(*rr);
}

static void free_buffer(ldns_buffer **buffer)
{
    ldns_buffer_free(*buffer);
}

/* Returns what is wrong with the record's name, or NULL. ldns accepts these names, but they would
 * never match the queries that their author had in mind. */
static const char *fault_in_name(const char *text)
{
    size_t len = strcspn(text, " \t");
    if (text[0] == '@')
        return "give the whole name";
    char name[INET_ADDRSTRLEN + 1];
    snprintf(name, sizeof(name), "%.*s", (int)len, text);
    if (inet_pton(AF_INET, name, &(struct in_addr){ 0 }) == 1)
        return "the name of an address is like 1.2.0.192.in-addr.arpa";
    for (size_t i = 0; i < len; i++) {
        if (text[i] == '*' && (i > 0 || (len > 1 && text[1] != '.')))
            return "a * must be the whole first label";
        if ((unsigned char)text[i] > '~')
            return "use the name's xn-- form";
    }
    return NULL;
}

static bool has_number(const char *text, unsigned long number)
{
    for (; *text; text += strcspn(text, " \t("), text += strspn(text, " \t("))
        if (isdigit((unsigned char)*text) && strtoul(text, NULL, 10) == number)
            return true;
    return false;
}

/* Returns what is wrong with the record's data, or NULL. ldns silently drops the rest of an
 * unquoted text at a semicolon, and lets a number that is too large wrap around. */
static const char *fault_in_data(const char *text, const ldns_rr *rr)
{
    if (ldns_rr_get_type(rr) == LDNS_RR_TYPE_TXT && text[strcspn(text, "\";")] == ';')
        return "a ; starts a comment, so put the text in double quotes";

    /* Skip the name and the TTL. */
    const char *data = text + strcspn(text, " \t");
    data += strspn(data, " \t0123456789");

    for (size_t i = 0; i < ldns_rr_rd_count(rr) && !strstr(text, "\\#"); i++) {
        const ldns_rdf *field = ldns_rr_rdf(rr, i);
        if (ldns_rdf_get_type(field) == LDNS_RDF_TYPE_INT16 &&
            !has_number(data, ldns_rdf2native_int16(field)))
            return "a number is negative or too large";
    }
    return NULL;
}

/* Returns where the addresses begin, if the text starts with an ipv6hint (key 6) of SVCB. */
static const char *after_ipv6hint_key(const char *text)
{
    static const char key[] = "ipv6hint=";
    if (strncmp(text, key, strlen(key)) == 0)
        return text + strlen(key);
    char *end;
    bool is_key6 = strncmp(text, "key", 3) == 0 && strtoul(text + 3, &end, 10) == 6 && *end == '=';
    return is_key6 ? end + 1 : NULL;
}

/* ldns 1.8.3 overruns a buffer on an ipv6hint address that is one character longer than any valid
 * address. It drops brackets before it reads the addresses, so this check drops them too. Returns
 * 0, -E2BIG or -ENOMEM. */
static int check_ipv6hints(const char *text)
{
    ND_AUTO(nd_freep) char *bare = calloc(strlen(text) + 1, 1);
    if (!bare)
        return -ENOMEM;
    for (char *end = bare; *text; text++)
        if (*text != '(' && *text != ')')
            *end++ = *text;

    const char *at = bare;
    while (*at) {
        const char *address = after_ipv6hint_key(at++);
        while (address) {
            address += *address == '"';
            size_t len = strspn(address, "0123456789abcdefABCDEF:.");
            if (len >= INET6_ADDRSTRLEN)
                return -E2BIG;
            at = address + len;
            address = *at == ',' ? at + 1 : NULL;
        }
    }
    return 0;
}

/* Parses one record. Every name in it is fully qualified, with or without its final dot. */
static int parse(const struct nd_value *value, ldns_rr **out, struct nd_config *config)
{
    /* ldns must never see a line break, because a line break inside brackets makes it overrun its
     * buffers. */
    const char *text = value->text + strspn(value->text, " \t");
    if (strchr(text, '\n'))
        return nd_config_fail(config, value->at, "\"%.64s\": give one record, on one line", text);

    int ret = check_ipv6hints(text);
    if (ret == -E2BIG)
        return nd_config_fail(config, value->at, "\"%.64s\": an address in ipv6hint is too long",
                              text);
    if (ret < 0)
        return ret;

    ldns_status status = ldns_rr_new_frm_str(out, text, DEFAULT_TTL_S, NULL, NULL);
    if (status == LDNS_STATUS_MEM_ERR)
        return -ENOMEM;

    const char *why = NULL;
    if (status != LDNS_STATUS_OK)
        why = ldns_get_errorstr_by_id(status);
    else if (ldns_rr_get_class(*out) != LDNS_RR_CLASS_IN)
        why = "the class must be IN";
    else if (!ldns_rr_get_type(*out) || ldns_rr_get_type(*out) == LDNS_RR_TYPE_OPT ||
             (ldns_rr_get_type(*out) & 0xff80) == 0x80 || !ldns_rr_rd_count(*out))
        why = "it needs a type, and data";
    else
        why = fault_in_name(text) ?: fault_in_data(text, *out);
    if (!why)
        return 0;
    return nd_config_fail(config, value->at, "\"%.64s\": %s (write it like \"db.lan A 192.0.2.1\")",
                          text, why);
}

static int add_record(struct nd_records *records, const struct nd_value *value,
                      struct nd_config *config)
{
    ND_AUTO(free_rr) ldns_rr *rr = NULL;
    int ret = parse(value, &rr, config);
    if (ret < 0)
        return ret;

    ND_AUTO(free_buffer) ldns_buffer *data = ldns_buffer_new(64);
    if (!data || ldns_rr_rdata2buffer_wire(data, rr) != LDNS_STATUS_OK)
        return -ENOMEM;

    struct nd_local_record record = {
        .name = ldns_rdf_data(ldns_rr_owner(rr)),
        .type = ldns_rr_get_type(rr),
        .ttl_s = ND_MIN(ldns_rr_ttl(rr), ND_TTL_MAX_S),
        .data = ldns_buffer_begin(data),
        .len = ldns_buffer_position(data),
    };
    ret = nd_records_check(&record);
    if (ret == -EBADMSG)
        return nd_config_fail(config, value->at, "\"%.64s\": the data does not fit the type",
                              value->text);
    return ret < 0 ? ret : nd_records_add(records, &record);
}

/* Checks that a CNAME does not form a loop, or end at a name in a local zone that has no records. A
 * change to a hosts file or to the kube-dns ConfigMap can cause either fault, and must not stop the
 * daemon. So if those files are in use, the fault is only a warning. */
static int check_alias(struct nd_config *config, const struct nd_value *value)
{
    ND_AUTO(free_rr) ldns_rr *rr = NULL;
    int ret = parse(value, &rr, config);
    if (ret < 0 || ldns_rr_get_type(rr) != LDNS_RR_TYPE_CNAME)
        return ret;

    const uint8_t *name = ldns_rdf_data(ldns_rr_owner(rr));
    if (nd_records_count(&config->records, name) > 1)
        return nd_config_fail(config, value->at, "\"%.64s\": an alias can have no other record",
                              value->text);
    if (nd_records_resolve_alias(&config->records, name))
        return 0;
    if (!nd_scopes_get(config->settings, ND_SET_HOSTS)->count &&
        !nd_scopes_text(config->settings, ND_SET_KUBE_DNS_DIR))
        return nd_config_fail(config, value->at, "\"%.64s\": an alias must lead " ALIAS_TARGETS,
                              value->text);
    nd_config_warn(config, value->at, "\"%.64s\": gives SERVFAIL until it leads " ALIAS_TARGETS,
                   value->text);
    return 0;
}

static int add_mark(struct nd_records *records, const struct nd_name *zone,
                    enum nd_record_source kind)
{
    return nd_records_add(records, &(struct nd_local_record){ .name = zone->wire, .source = kind });
}

static int add_local_zone(struct nd_config *config, const struct nd_value *value)
{
    if (value->zone.wire[0] && nd_zones_have_servers(config, &value->zone))
        nd_config_warn(config, value->at, "\"%s\" is never forwarded, though it has servers",
                       nd_name_text(value->zone.wire).s);
    return add_mark(&config->records, &value->zone, ND_LOCAL_ZONE);
}

int nd_local_build(struct nd_config *config)
{
    const struct nd_values *records = nd_scopes_get(config->settings, ND_SET_RECORD);
    const struct nd_values *zones = nd_scopes_get(config->settings, ND_SET_LOCAL_ZONE);
    int ret = 0;

    for (size_t i = 0; i < zones->count && ret == 0; i++)
        ret = add_local_zone(config, &zones->items[i]);
    for (size_t i = 0; i < records->count && ret == 0; i++)
        ret = add_record(&config->records, &records->items[i], config);

    /* Mark the forwarded zones, so that a wildcard or a local zone above them does not cover their
     * names. Without wildcards and local zones, the marks are not needed. */
    bool reaches_down = config->records.has_wildcards || config->records.has_zones;
    for (size_t i = 1; i < config->zone_count && reaches_down && ret == 0; i++)
        ret = add_mark(&config->records, &config->zones[i].name, ND_FORWARDED_ZONE);
    if (ret == 0)
        ret = nd_records_finish(&config->records);
    for (size_t i = 0; i < records->count && ret == 0; i++)
        ret = check_alias(config, &records->items[i]);
    return ret;
}
