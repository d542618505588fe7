/* Tests which servers neardns-host chooses, given each network manager's replies and the
 * settings. */
#include <string.h>
#include <sys/mman.h>

#include "host/managers.h"
#include "unit.h"

/* Replies in the form that busctl prints, with ' for " and without the types. */
#define FIELD(name, value) "'" name "':{'data':" value "}"
#define REPLY(fields) "{'data':[{" fields "}]}"

#define SERVERS(list) FIELD("nameservers", "[" list "]")
#define DOMAINS(list) FIELD("domains", "[" list "]")
#define CONNECTION(priority, servers, domains)                                            \
    "{" SERVERS(servers) "," DOMAINS(domains) "," FIELD("priority", #priority) "," FIELD( \
        "interface", "'lo'") "," FIELD("vpn", "false") "}"
#define LAN(domains) CONNECTION(100, "'192.0.2.1'", domains)
#define VPN(priority, domains) CONNECTION(priority, "'10.8.0.1'", domains)

#define MODES(tls, dnssec) FIELD("DNSOverTLS", "'" tls "'") "," FIELD("DNSSEC", "'" dnssec "'")
#define PLAIN MODES("no", "no")
#define LINK(is_default, modes) REPLY(FIELD("DefaultRoute", #is_default) "," modes)
#define MANAGER(servers, domains, modes) \
    REPLY(FIELD("DNSEx", "[" servers "]") "," FIELD("Domains", "[" domains "]") "," modes)
#define LAN_ROW "[2,2,[192,0,2,1],0,'']"
#define VPN_ROW "[12,2,[10,8,0,1],0,'']"

#define ROOT(server) "nameserver " server "\n"
#define ZONE(route) "forward += \"" route "\"\n"
#define LISTED "192.0.2.9"

static struct nd_links links;
static struct nd_routes routes;
static const char *manager_reply, *vpn_reply;

static json_t *get_all(ND_UNUSED const char *service, const char *path, const char *interface)
{
    const char *reply = manager_reply;
    if (strcmp(interface, "org.freedesktop.resolve1.Link") == 0)
        reply = strcmp(path, "/org/freedesktop/resolve1/link/_312") ? LINK(true, PLAIN) : vpn_reply;
    if (!reply)
        return NULL;

    char text[2048];
    snprintf(text, sizeof(text), "%s", reply);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    json_t *json = json_loads(text, 0, NULL);
    ck_assert_msg(json, "not JSON: %s", text);
    return json;
}

static void read_connections(const char *connections)
{
    ND_AUTO(nd_freep) char *reply = NULL;
    ck_assert(asprintf(&reply, REPLY(FIELD("Configuration", "[%s]")), connections) > 0);
    manager_reply = reply;
    nd_links_read_network_manager(&links, get_all);
}

static void choose(const char *settings_text)
{
    ND_AUTO(nd_closep) int fd = memfd_create("settings", 0);
    ck_assert(dprintf(fd, "%s\n", settings_text ?: "") > 0);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    ND_AUTO(nd_config_freep) struct nd_config *settings = nd_routes_load_settings(path);

    struct nd_servers listed = { .count = 1 };
    ck_assert(nd_addr_parse(LISTED, ND_DNS_PORT, listed.items) == 0);
    nd_routes_choose(&links, &listed, settings, &routes);
}

static void expect(const char *label, const char *settings, const char *want)
{
    choose(settings);
    char got[1024] = "";
    FILE *stream = fmemopen(got, sizeof(got), "w");
    nd_routes_write(&routes, stream);
    fclose(stream);
    ck_assert_msg(strcmp(got, want) == 0, "%s: got\n%swant\n%s", label, got, want);
}

static const struct {
    const char *label, *connections, *want;
} connection_rows[] = {
    { "no links", "", ROOT(LISTED) },
    { "links outrank the file", LAN(""), ROOT("192.0.2.1") },
    { "a VPN comes first", VPN(50, "") "," LAN(""), ROOT("10.8.0.1") ROOT("192.0.2.1") },
    { "split", VPN(50, "'~Corp.test.'") "," LAN(""), ROOT("192.0.2.1") ZONE("corp.test=10.8.0.1") },
    { "a claim to every name", VPN(50, "'~.'") "," LAN("'lan'"),
      ROOT("10.8.0.1") ZONE("lan=192.0.2.1") },
    { "the same without its dot", VPN(50, "'~'") "," LAN(""), ROOT("10.8.0.1") },
    { "a search list claims nothing", VPN(50, "") "," LAN("'.'"),
      ROOT("10.8.0.1") ROOT("192.0.2.1") },
    { "two claims to every name", VPN(50, "'~.'") "," LAN("'~.'"), ROOT("10.8.0.1") },
    { "a negative priority", VPN(-50, "") "," LAN("'corp.test'"), ROOT("10.8.0.1") },
    { "a negative priority with a domain", VPN(-50, "'~corp.test'") "," LAN("'db.corp.test'"),
      ROOT(LISTED) ZONE("corp.test=10.8.0.1") },
    { "a negative priority with no usable server", CONNECTION(-1, "'x'", "") "," LAN("'lan'"),
      ROOT(LISTED) },
    { "two negative priorities", VPN(-50, "") "," CONNECTION(-10, "'10.9.0.1'", "'b.test'"),
      ROOT("10.8.0.1") },
    { "equal negative priorities", VPN(-50, "") "," CONNECTION(-50, "'fd00::1'", "") "," LAN(""),
      ROOT("10.8.0.1") ROOT("fd00::1") },
    { "one domain at two priorities", VPN(50, "'~corp.test'") "," LAN("'corp.test'"),
      ROOT("192.0.2.1") ZONE("corp.test=10.8.0.1") },
    { "one domain at one priority", VPN(100, "'~corp.test'") "," LAN("'corp.test'"),
      ROOT("192.0.2.1") ZONE("corp.test=10.8.0.1") ZONE("corp.test=192.0.2.1") },
    { "a zone that adds nothing", LAN("'lan.test','a.lan.test'"), ROOT("192.0.2.1") },
    { "the default servers inside another link's zone", VPN(50, "'~test'") "," LAN("'lan.test'"),
      ROOT("192.0.2.1") ZONE("test=10.8.0.1") ZONE("lan.test=192.0.2.1") },
    { "global servers",
      "{" SERVERS("'10.0.0.1'") "},{" SERVERS("'10.0.0.2'") "," DOMAINS("'a'") "}," VPN(-9, "'b'"),
      ROOT("10.0.0.1") ZONE("a=10.0.0.2") },
    { "odd names", VPN(50, "'~a\\'b','a..b','${HOME}','*.a','',7") "," LAN(""), ROOT("192.0.2.1") },
    { "odd servers", CONNECTION(1, "'x','192.0.2.1:853#dns.test','fe80::1','[fd00::1]:54'", ""),
      ROOT("192.0.2.1:853") ROOT("fe80::1%1") ROOT("[fd00::1]:54") },
    { "our own addresses", CONNECTION(1, "'127.0.0.1','169.254.53.53'", "'a'"), ROOT(LISTED) },
};

START_TEST(connections_are_routed_by_priority_and_domain)
{
    read_connections(connection_rows[_i].connections);
    expect(connection_rows[_i].label, NULL, connection_rows[_i].want);
}
END_TEST

static const struct {
    const char *settings;
    bool keeps_zone;
} settings_rows[] = {
    { "zone \"Corp.test.\" { upstream = \"192.0.2.7\" }", true },
    { "forward += \"corp.test=192.0.2.7\"", true },
    { "upstream = \"192.0.2.7\"\nforward += \"corp.test=192.0.2.7\"", true },
    { "// zone \"corp.test\" { upstream = \"192.0.2.7\" }", false },
    { "/*\nzone \"corp.test\" { upstream = \"192.0.2.7\" }\n*/", false },
    { "# forward += \"corp.test=192.0.2.7\"", false },
    { "zone \"corp.test\" { max-ttl = 10s }", false },
    { "upstream = \"192.0.2.7\"\nzone \"corp.test\" { max-ttl = 10s }", false },
    { "upstream = \"tls://192.0.2.7#corp.test\"", false },
    { "forward += \"db.corp.test=192.0.2.7\"", false },
    { "no-such-setting = corp.test", false },
};

START_TEST(settings_keep_only_the_zones_that_they_give_servers)
{
    read_connections(VPN(50, "'~corp.test'") "," LAN(""));
    expect(settings_rows[_i].settings, settings_rows[_i].settings,
           settings_rows[_i].keeps_zone ? ROOT("192.0.2.1")
                                        : ROOT("192.0.2.1") ZONE("corp.test=10.8.0.1"));
}
END_TEST

static const struct {
    const char *label, *manager, *vpn, *want;
} resolved_rows[] = {
    { "not running", NULL, NULL, ROOT(LISTED) },
    { "split", MANAGER(VPN_ROW "," LAN_ROW, "[12,'corp.test',true]", PLAIN), LINK(false, PLAIN),
      ROOT("192.0.2.1") ZONE("corp.test=10.8.0.1") },
    { "global servers, and then links by index",
      MANAGER(VPN_ROW "," LAN_ROW ",[0,2,[10,0,0,1],54,'']", "", PLAIN), LINK(true, PLAIN),
      ROOT("10.0.0.1:54") ROOT("192.0.2.1") ROOT("10.8.0.1") },
    { "a claim to every name", MANAGER(LAN_ROW "," VPN_ROW, "[12,'.',true]", PLAIN),
      LINK(true, PLAIN), ROOT("10.8.0.1") },
    { "a link-local server",
      MANAGER("[2,10,[254,128,0,0,0,0,0,0,0,0,0,0,0,0,0,1],0,'']", "", PLAIN), NULL,
      ROOT("fe80::1%2") },
    { "a link that has just gone", MANAGER(LAN_ROW "," VPN_ROW, "", PLAIN), NULL,
      ROOT("192.0.2.1") },
    { "TLS on one link", MANAGER(LAN_ROW "," VPN_ROW, "[12,'corp.test',true]", PLAIN),
      LINK(false, MODES("opportunistic", "no")), ROOT("127.0.0.53") },
    { "DNSSEC", MANAGER(LAN_ROW, "", MODES("no", "yes")), NULL, ROOT("127.0.0.53") },
    { "a server on loopback", MANAGER(LAN_ROW ",[1,2,[127,0,2,1],0,'']", "", PLAIN), NULL,
      ROOT("127.0.0.53") },
    { "our own address", MANAGER(LAN_ROW ",[1,2,[127,0,0,1],0,'']", "", PLAIN), NULL,
      ROOT("192.0.2.1") },
};

START_TEST(resolved_is_bypassed_only_where_nothing_is_lost)
{
    manager_reply = resolved_rows[_i].manager;
    vpn_reply = resolved_rows[_i].vpn;
    nd_links_read_resolved(&links, get_all);
    expect(resolved_rows[_i].label, NULL, resolved_rows[_i].want);
}
END_TEST

START_TEST(a_record_of_resolvconf_gets_only_its_domains)
{
    static const char text[] = "domain a.test\nsearch b.test . # c.test\nnameserver 10.8.0.1\n";
    nd_links_read_record(&links, text, strlen(text));
    expect("a record", NULL, ROOT(LISTED) ZONE("a.test=10.8.0.1") ZONE("b.test=10.8.0.1"));
}
END_TEST

/* Appends `count` lines, each with its number for the format's one %d. */
static void add_lines(char *text, const char *format, int count)
{
    for (int i = 1; i <= count; i++)
        sprintf(text + strlen(text), format, i);
}

START_TEST(routes_stay_within_the_limits_of_the_daemon)
{
    static char record[1 << 16], settings[1 << 16];
    add_lines(record, "nameserver 10.0.0.%d\n", ND_ZONE_MAX_SERVERS + 1);
    add_lines(record, "search link%d.test\n", ND_HOST_MAX_ZONES + 1);
    for (int i = 0; i <= ND_HOST_MAX_LINKS; i++)
        nd_links_read_record(&links, record, strlen(record));

    choose(NULL);
    ck_assert_uint_eq(routes.count, 1 + ND_HOST_MAX_ZONES);
    ck_assert_uint_eq(routes.items[1].servers.count, ND_ZONE_MAX_SERVERS);

    add_lines(settings, "forward += \"own%d.test=192.0.2.7\"\n", ND_CONFIG_MAX_ZONES - 2);
    choose(settings);
    ck_assert_uint_eq(routes.count, 1 + 2);
}
END_TEST

static void forget_links(void)
{
    links.count = 0;
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("host");
    TCase *tcase = unit_case(suite, "routes");
    tcase_add_checked_fixture(tcase, forget_links, NULL);
    UNIT_ADD_ROWS(tcase, connections_are_routed_by_priority_and_domain, connection_rows);
    UNIT_ADD_ROWS(tcase, settings_keep_only_the_zones_that_they_give_servers, settings_rows);
    UNIT_ADD_ROWS(tcase, resolved_is_bypassed_only_where_nothing_is_lost, resolved_rows);
    tcase_add_test(tcase, a_record_of_resolvconf_gets_only_its_domains);
    tcase_add_test(tcase, routes_stay_within_the_limits_of_the_daemon);
    return suite;
}
