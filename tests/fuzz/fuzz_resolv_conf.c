/* Fuzzes the parser of resolv.conf. */
#include <string.h>

#include "config/resolv_conf.h"
#include "fuzz.h"
#include "wire/dns.h"

static void check_servers(const struct nd_resolv_conf *conf)
{
    REQUIRE(conf->server_count <= ND_RESOLV_CONF_MAX_SERVERS);
    for (size_t i = 0; i < conf->server_count; i++) {
        const union nd_addr *server = &conf->servers[i];
        union nd_addr again;
        REQUIRE(nd_addr_port(server) != 0);
        REQUIRE(nd_addr_parse(nd_addr_text(server).s, ND_DNS_PORT, &again) == 0);
        REQUIRE(nd_addr_equal(&again, server));
        for (size_t j = 0; j < i; j++)
            REQUIRE(!nd_addr_equal(&conf->servers[j], server));
    }
}

/* An appended line must not change the earlier settings, and no earlier text may hide that line. */
static void check_further_line(struct input text, const struct nd_resolv_conf *before)
{
    static const char line[] = "\nnameserver 192.0.2.99";
    ND_AUTO(nd_freep) char *longer = allocate(text.len + sizeof(line));
    memcpy(mempcpy(longer, text.bytes, text.len), line, sizeof(line));

    struct nd_resolv_conf after;
    nd_resolv_conf_parse(longer, text.len + strlen(line), &after);
    REQUIRE(after.bad_line == before->bad_line);
    for (size_t i = 0; i < before->server_count; i++)
        REQUIRE(nd_addr_equal(&after.servers[i], &before->servers[i]));

    bool found = before->server_count == ND_RESOLV_CONF_MAX_SERVERS;
    for (size_t i = 0; i < after.server_count; i++)
        found |= strcmp(nd_addr_text(&after.servers[i]).s, "192.0.2.99:53") == 0;
    REQUIRE(found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nd_resolv_conf conf;
    nd_resolv_conf_parse((const char *)data, size, &conf);
    check_servers(&conf);
    check_further_line((struct input){ data, size }, &conf);
    return 0;
}
