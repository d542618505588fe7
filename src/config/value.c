#include "config/value.h"

#include <confuse.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "config/lines.h"
#include "wire/dns.h"

/* The units in which a quantity may be written. They go from large to small, and the last has an
 * empty name, for a bare number. */
struct scale {
    const char *hint;
    struct unit {
        const char *name;
        uint64_t factor;
    } units[13];
};

static const struct scale numbers = { "use digits only", { { "", 1 } } };

static const struct scale durations = {
    "use s, m, h or d",
    { { "d", 86400 }, { "h", 3600 }, { "m", 60 }, { "s", 1 }, { "", 1 } },
};

/* clang-format off */
static const struct scale sizes = {
    "use K, M or G",
    { { "G", 1 << 30 }, { "Gi", 1 << 30 }, { "GB", 1 << 30 }, { "GiB", 1 << 30 },
      { "M", 1 << 20 }, { "Mi", 1 << 20 }, { "MB", 1 << 20 }, { "MiB", 1 << 20 },
      { "K", 1 << 10 }, { "Ki", 1 << 10 }, { "KB", 1 << 10 }, { "KiB", 1 << 10 },
      { "", 1 } },
};
/* clang-format on */

/* Returns the largest unit in which the amount is a whole number. 0 is written without a unit. */
static const struct unit *unit_for(const struct scale *scale, uint64_t amount)
{
    const struct unit *unit = scale->units;
    while (*unit->name && (amount == 0 || amount % unit->factor))
        unit++;
    return unit;
}

static int fail_range(const struct scale *scale, const char *text, const char *side, uint64_t limit,
                      struct nd_place at, struct nd_config *config)
{
    const struct unit *unit = unit_for(scale, limit);
    return nd_config_fail(config, at, "\"%.64s\" is out of range (use %s %" PRIu64 "%s)", text,
                          side, limit / unit->factor, unit->name);
}

static int parse_quantity(const struct nd_setting *setting, const struct scale *scale,
                          const char *text, struct nd_value *value, struct nd_config *config)
{
    const char *suffix = text + strspn(text, "0123456789");
    if (suffix == text || *suffix == '.' || *suffix == ',')
        return nd_config_fail(config, value->at,
                              "\"%.64s\" is not a whole number (write it like %s)", text,
                              setting->default_text);

    const struct unit *unit = scale->units;
    for (; strcasecmp(suffix, unit->name) != 0; unit++)
        if (!*unit->name)
            return nd_config_fail(config, value->at, "unknown unit in \"%.64s\" (%s)", text,
                                  scale->hint);

    /* On overflow this is ULLONG_MAX, which is above every limit. */
    uint64_t count = strtoull(text, NULL, 10);
    if (count > setting->max / unit->factor)
        return fail_range(scale, text, "at most", setting->max, value->at, config);

    value->number = count * unit->factor;
    if (value->number >= setting->min || (value->number == 0 && setting->zero_is_off))
        return 0;
    return fail_range(scale, text, setting->zero_is_off ? "0, or at least" : "at least",
                      setting->min, value->at, config);
}

static int parse_switch(const char *text, struct nd_value *value, struct nd_config *config)
{
    int on = cfg_parse_boolean(text);
    if (on < 0)
        return nd_config_fail(config, value->at, "\"%.64s\" is neither true nor false", text);
    value->number = on;
    return 0;
}

static int parse_auto(const char *text, struct nd_value *value, struct nd_config *config)
{
    value->number = strcasecmp(text, "auto") == 0;
    if (!value->number && strcasecmp(text, "off") != 0)
        return nd_config_fail(config, value->at, "\"%.64s\" is neither auto nor off", text);
    return 0;
}

static int parse_text(const struct nd_setting *setting, const char *text, struct nd_value *value,
                      struct nd_config *config)
{
    const char *what = setting->kind == ND_KIND_USER     ? "name"
                       : setting->kind == ND_KIND_RECORD ? "record"
                       : setting->kind == ND_KIND_TERM   ? "term"
                                                         : "path";
    if (!*text && !setting->default_text && !setting->list_max)
        return 0;
    if (!*text)
        return nd_config_fail(config, value->at, "the %s is empty", what);
    uint64_t max_len = setting->max ?: PATH_MAX - 1;
    if (strlen(text) > max_len)
        return nd_config_fail(config, value->at, "the %s is too long (at most %" PRIu64 " bytes)",
                              what, max_len);
    value->text = strdup(text);

    /* In a record, a no-break space can only be meant as a space, unless it is in quoted text. */
    for (char *c = value->text; c && setting->kind == ND_KIND_RECORD && *c && *c != '"'; c++)
        if (strncmp(c, ND_NBSP, 2) == 0)
            c[0] = c[1] = ' ';
    return value->text ? 0 : -ENOMEM;
}

static int parse_address(const char *text, uint16_t default_port, struct nd_value *value,
                         struct nd_config *config)
{
    int ret = nd_addr_parse(text, default_port, &value->addr);
    if (ret == 0 && !nd_addr_port(&value->addr))
        return nd_config_fail(config, value->at, "no port in \"%.64s\" (write ADDR:PORT)", text);
    if (ret == 0)
        return 0;
    if (ret == -ENODEV)
        return nd_config_fail(config, value->at, "no such interface in \"%.64s\"", text);
    if (strpbrk(text, ", "))
        return nd_config_fail(config, value->at, "\"%.64s\" is not one address (%s)", text,
                              value->at.file ? "write a list as {\"a\", \"b\"}"
                                             : "repeat the flag for each");
    if (ret == -ERANGE)
        return nd_config_fail(config, value->at, "bad port in \"%.64s\" (use 1 to 65535)", text);
    return nd_config_fail(config, value->at,
                          "\"%.64s\" is not an IP address (names are not looked up; write it like "
                          "192.0.2.1, 192.0.2.1:53 or [2001:db8::1]:53)",
                          text);
}

static int parse_server(const char *text, struct nd_value *value, struct nd_config *config)
{
    static const char scheme[] = "tls://",
                      name_bytes[] = "-._:0123456789abcdefghijklmnopqrstuvwxyz";
    if (strncasecmp(text, scheme, strlen("tls:")) != 0)
        return parse_address(text, ND_DNS_PORT, value, config);

    const char *hash = strchr(text, '#');
    size_t len = hash ? strlen(hash + 1) : 0;
    len -= len > 0 && hash[len] == '.';
    for (size_t i = 0; i < len && len < sizeof(value->tls_name); i++)
        value->tls_name[i] = nd_lower(hash[1 + i]);

    /* A name may not start with a dot, because OpenSSL would then accept any name below it. */
    if (strncasecmp(text, scheme, strlen(scheme)) != 0 || len == 0 || value->tls_name[0] == '.' ||
        strspn(value->tls_name, name_bytes) != len)
        return nd_config_fail(config, value->at,
                              "\"%.64s\" needs the name in the server's certificate (write "
                              "\"tls://ADDR[:PORT]#NAME\", with the quotes)",
                              text);

    char *address = strndup(text + strlen(scheme), hash - text - strlen(scheme));
    int ret = address ? parse_address(address, ND_TLS_PORT, value, config) : -ENOMEM;
    free(address);
    return ret;
}

int nd_value_parse_cidr(const char *text, struct nd_place at, struct nd_cidr *out,
                        struct nd_config *config)
{
    int ret = nd_cidr_parse(text, out);
    if (ret == -ERANGE)
        return nd_config_fail(
            config, at, "bad prefix length in \"%.64s\" (use 0 to 32, or to 128 for IPv6)", text);
    if (ret < 0)
        return nd_config_fail(config, at,
                              "\"%.64s\" is not an address range (write it like 10.0.0.0/8)", text);
    return 0;
}

int nd_value_parse_zone(const char *text, struct nd_place at, struct nd_name *out,
                        struct nd_config *config)
{
    /* These characters are legal in a DNS name, but the zone would never match the names that its
     * author had in mind. */
    const char *hint = NULL;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '*')
            hint = "a zone covers the names below it without a *";
        else if (*c <= ' ' || *c == ',')
            hint = "give one name, without spaces";
        else if (*c > '~')
            hint = "use its xn-- form";
    }
    if (text[0] == '~' || text[0] == '/')
        hint = "write it like corp.example";
    else if (strchr(text, '/') && !strcasestr(text, ".arpa"))
        hint = "the zone of a range is like 168.192.in-addr.arpa";
    if (!hint && *text && nd_name_parse(text, out) == 0)
        return 0;
    return nd_config_fail(config, at, "\"%.64s\" is not a zone name (%s)", text,
                          hint ? hint : "write it like corp.example");
}

static int parse_forward(const char *text, struct nd_value *value, struct nd_config *config)
{
    const char *equals = strrchr(text, '=');
    if (!equals)
        return nd_config_fail(config, value->at, "\"%.64s\" names no server (write %s)", text,
                              value->at.file ? "\"ZONE=ADDR[:PORT]\", with the quotes"
                                             : "ZONE=ADDR[:PORT]");

    char *zone = strndup(text, equals - text);
    if (!zone)
        return -ENOMEM;
    int ret = nd_value_parse_zone(zone, value->at, &value->zone, config);
    free(zone);
    return ret < 0 ? ret : parse_server(equals + 1, value, config);
}

int nd_value_parse(const struct nd_setting *setting, const char *text, struct nd_place at,
                   struct nd_value *out, struct nd_config *config)
{
    memset(out, 0, sizeof(*out));
    out->at = at;

    switch (setting->kind) {
    case ND_KIND_ADDRESS:
        return parse_address(text, ND_DNS_PORT, out, config);
    case ND_KIND_ENDPOINT:
        return *text ? parse_address(text, 0, out, config) : 0;
    case ND_KIND_SERVER:
        return parse_server(text, out, config);
    case ND_KIND_ZONE:
        return nd_value_parse_zone(text, at, &out->zone, config);
    case ND_KIND_CIDR:
        return nd_value_parse_cidr(text, at, &out->cidr, config);
    case ND_KIND_FORWARD:
        return parse_forward(text, out, config);
    case ND_KIND_PATH:
    case ND_KIND_USER:
    case ND_KIND_RECORD:
    case ND_KIND_TERM:
        return parse_text(setting, text, out, config);
    case ND_KIND_SWITCH:
        return parse_switch(text, out, config);
    case ND_KIND_AUTO:
        return parse_auto(text, out, config);
    case ND_KIND_NUMBER:
        return parse_quantity(setting, &numbers, text, out, config);
    case ND_KIND_DURATION:
        return parse_quantity(setting, &durations, text, out, config);
    case ND_KIND_SIZE:
        return parse_quantity(setting, &sizes, text, out, config);
    }
    abort();
}

bool nd_value_is_empty(const struct nd_setting *setting, const struct nd_value *value)
{
    if (setting->kind == ND_KIND_ENDPOINT)
        return value->addr.sa.sa_family == AF_UNSPEC;
    return setting->kind >= ND_KIND_PATH && !value->text;
}

static ND_PRINTF(1) char *format(const char *pattern, ...)
{
    char *text;
    va_list args;
    va_start(args, pattern);
    int len = vasprintf(&text, pattern, args);
    va_end(args);
    return len < 0 ? NULL : text;
}

static char *quantity_text(const struct scale *scale, uint64_t amount)
{
    const struct unit *unit = unit_for(scale, amount);
    return format("%" PRIu64 "%s", amount / unit->factor, unit->name);
}

static char *server_text(const struct nd_value *value)
{
    struct nd_addr_text addr = nd_addr_text(&value->addr);
    return *value->tls_name ? format("tls://%s#%s", addr.s, value->tls_name) : strdup(addr.s);
}

static char *forward_text(const struct nd_value *value)
{
    ND_AUTO(nd_freep) char *server = server_text(value);
    return server ? format("%s=%s", nd_name_text(value->zone.wire).s, server) : NULL;
}

char *nd_value_text(const struct nd_setting *setting, const struct nd_value *value)
{
    switch (setting->kind) {
    case ND_KIND_ADDRESS:
    case ND_KIND_ENDPOINT:
    case ND_KIND_SERVER:
        return server_text(value);
    case ND_KIND_ZONE:
        return strdup(nd_name_text(value->zone.wire).s);
    case ND_KIND_CIDR:
        return format("%s/%u", nd_addr_host_text(&value->cidr.base).s, value->cidr.bits);
    case ND_KIND_FORWARD:
        return forward_text(value);
    case ND_KIND_PATH:
    case ND_KIND_USER:
    case ND_KIND_RECORD:
    case ND_KIND_TERM:
        return strdup(value->text);
    case ND_KIND_SWITCH:
        return strdup(value->number ? "true" : "false");
    case ND_KIND_AUTO:
        return strdup(value->number ? "auto" : "off");
    case ND_KIND_NUMBER:
        return quantity_text(&numbers, value->number);
    case ND_KIND_DURATION:
        return quantity_text(&durations, value->number);
    case ND_KIND_SIZE:
        return quantity_text(&sizes, value->number);
    }
    abort();
}
