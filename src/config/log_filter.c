#include "config/log_filter.h"

#include <errno.h>
#include <string.h>

#include "config/scope.h"
#include "wire/text.h"

#define SLOWER_THAN_MAX_MS 60000

/* Parses the text after a term's equals sign into config->query_log_filter. */
typedef int term_reader(const char *text, struct nd_place at, struct nd_config *config);

static int read_name(const char *text, struct nd_place at, struct nd_config *config)
{
    struct nd_log_filter *filter = &config->query_log_filter;
    return nd_value_parse_zone(text, at, &filter->zones[filter->zone_count++], config);
}

static int read_client(const char *text, struct nd_place at, struct nd_config *config)
{
    struct nd_log_filter *filter = &config->query_log_filter;
    return nd_value_parse_cidr(text, at, &filter->clients[filter->client_count++], config);
}

static int read_rcode(const char *text, struct nd_place at, struct nd_config *config)
{
    int rcode = nd_rcode_parse(text);
    if (rcode < 0)
        return nd_config_fail(config, at, "\"%.64s\" is not an rcode (write it like NXDOMAIN)",
                              text);
    config->query_log_filter.rcodes |= 1U << rcode;
    return 0;
}

static int read_result(const char *text, struct nd_place at, struct nd_config *config)
{
    unsigned result = strcasecmp(text, "success") == 0  ? ND_LOG_SUCCESS
                      : strcasecmp(text, "denial") == 0 ? ND_LOG_DENIAL
                      : strcasecmp(text, "error") == 0  ? ND_LOG_ERROR
                                                        : 0;
    if (!result)
        return nd_config_fail(config, at,
                              "\"%.64s\" is not a result (use success, denial or error)", text);
    config->query_log_filter.results |= result;
    return 0;
}

static int read_slower_than(const char *text, struct nd_place at, struct nd_config *config)
{
    const char *unit = text + strspn(text, "0123456789");
    unsigned long ms = strtoul(text, NULL, 10);
    if (unit == text || (*unit && strcasecmp(unit, "ms") != 0) || ms < 1 || ms > SLOWER_THAN_MAX_MS)
        return nd_config_fail(config, at, "\"%.64s\" is not a number of milliseconds (use 1 to %d)",
                              text, SLOWER_THAN_MAX_MS);
    if (config->query_log_filter.slower_than_ms)
        return nd_config_fail(config, at, "slower-than is given twice (remove one of the two)");
    config->query_log_filter.slower_than_ms = ms;
    return 0;
}

static int add_term(const struct nd_value *term, struct nd_config *config)
{
    static const struct {
        const char *start;
        term_reader *read;
    } kinds[] = {
        { "name=", read_name },     { "client=", read_client },           { "rcode=", read_rcode },
        { "result=", read_result }, { "slower-than=", read_slower_than },
    };
    for (size_t i = 0; i < ND_LEN(kinds); i++) {
        size_t len = strlen(kinds[i].start);
        if (strncasecmp(term->text, kinds[i].start, len) == 0)
            return kinds[i].read(term->text + len, term->at, config);
    }
    return nd_config_fail(config, term->at,
                          "\"%.64s\" is not a term (use name=, client=, rcode=, result= or "
                          "slower-than=%s)",
                          term->text, term->at.file ? ", with quotes around each term" : "");
}

int nd_log_filter_build(struct nd_config *config)
{
    const struct nd_values *terms = nd_scopes_get(config->settings, ND_SET_QUERY_LOG_FILTER);
    for (size_t i = 0; i < terms->count; i++)
        if (add_term(&terms->items[i], config) < 0)
            return -EINVAL;
    if (terms->count && !config->query_log)
        nd_config_warn(config, terms->items->at, "has no effect, because query-log is not set");
    return 0;
}
