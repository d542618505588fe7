#include "host/managers.h"

#include <string.h>

#include "config/lines.h"
#include "config/resolv_conf.h"

#define MANAGER "org.freedesktop.NetworkManager"
#define RESOLVED "org.freedesktop.resolve1"
#define LOOPBACK_INDEX 1

static void add_link(struct nd_links *links, const struct nd_link *link)
{
    if (links->count < ND_LEN(links->items))
        links->items[links->count++] = *link;
}

static void add_server(struct nd_link *link, union nd_addr server, unsigned interface)
{
    if (server.sa.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&server.in6.sin6_addr))
        server.in6.sin6_scope_id = server.in6.sin6_scope_id ?: interface;
    nd_servers_add(&link->servers, &server);
}

/* Adds a search domain or a routing domain. As a routing domain, "." claims every name. In a search
 * list it means no domain, and is skipped. */
static void add_domain(struct nd_link *link, const char *text, bool is_routing)
{
    static const char plain[] = "-._0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    if (link->domain_count < ND_LEN(link->domains) && !text[strspn(text, plain)] &&
        (is_routing || strcmp(text, ".") != 0))
        link->domain_count += nd_name_parse(text, &link->domains[link->domain_count]) == 0;
}

/* Returns the value of a D-Bus variant in a dictionary. Like jansson's own functions, this and the
 * next two accept NULL. */
static json_t *field(const json_t *dictionary, const char *name)
{
    return json_object_get(json_object_get(dictionary, name), "data");
}

static json_t *property(const json_t *reply, const char *name)
{
    return field(json_array_get(json_object_get(reply, "data"), 0), name);
}

static const char *text_of(const json_t *string)
{
    return json_string_value(string) ?: "";
}

static void read_connection(struct nd_links *links, const json_t *entry)
{
    /* Only the entry for NetworkManager's [global-dns] section has no "vpn" field. Its servers
     * replace those of every connection. */
    bool is_global = !field(entry, "vpn");
    struct nd_link link = {
        .priority = is_global ? INT_MIN : json_integer_value(field(entry, "priority")),
        .is_default = !is_global || !field(entry, "domains"),
    };

    size_t i;
    json_t *item;
    json_array_foreach (field(entry, "nameservers"), i, item) {
        char text[2 * sizeof(struct nd_addr_text)];
        snprintf(text, sizeof(text), "%.*s", (int)strcspn(text_of(item), "#"), text_of(item));
        union nd_addr server;
        if (nd_addr_parse(text, ND_DNS_PORT, &server) == 0)
            add_server(&link, server, if_nametoindex(text_of(field(entry, "interface"))));
    }
    json_array_foreach (field(entry, "domains"), i, item) {
        const char *text = text_of(item);
        bool is_routing = *text == '~';
        link.is_default &= !is_routing;
        add_domain(&link, strcmp(text, "~") == 0 ? "." : text + is_routing, is_routing);
    }
    add_link(links, &link);
}

void nd_links_read_network_manager(struct nd_links *links, nd_bus_reader *get_all)
{
    json_auto_t *reply =
        get_all(MANAGER, "/org/freedesktop/NetworkManager/DnsManager", MANAGER ".DnsManager");
    size_t i;
    json_t *entry;
    json_array_foreach (property(reply, "Configuration"), i, entry)
        read_connection(links, entry);
}

/* Each row of systemd-resolved's properties DNSEx and Domains starts with the index of an
 * interface, or with 0 for a global setting. */
static int index_of(const json_t *row)
{
    return json_integer_value(json_array_get(row, 0));
}

/* Returns the lowest interface index above `after` that has a server, or INT_MAX. */
static int next_index(const json_t *manager, int after)
{
    int next = INT_MAX;
    size_t i;
    json_t *row;
    json_array_foreach (property(manager, "DNSEx"), i, row)
        if (index_of(row) > after)
            next = ND_MIN(next, index_of(row));
    return next;
}

/* After the index, a row of DNSEx has the family, the address's bytes, the port or 0, and a TLS
 * name. */
static void read_server(struct nd_link *link, const json_t *row)
{
    const json_t *address = json_array_get(row, 2);
    uint16_t port = json_integer_value(json_array_get(row, 3));
    union nd_addr server = { .in6 = { .sin6_port = htons(port ?: ND_DNS_PORT) } };
    server.sa.sa_family = json_array_size(address) == sizeof(struct in_addr) ? AF_INET : AF_INET6;

    size_t len;
    uint8_t *bytes = (uint8_t *)nd_addr_bytes(&server, &len);
    for (size_t i = 0; i < len; i++)
        bytes[i] = json_integer_value(json_array_get(address, i));
    if (json_array_size(address) == len)
        add_server(link, server, index_of(row));
}

/* Whether systemd-resolved uses DNS over TLS or DNSSEC, globally or on the link in this reply. */
static bool is_protected(const json_t *reply)
{
    return reply && (strcmp(text_of(property(reply, "DNSOverTLS")), "no") != 0 ||
                     strcmp(text_of(property(reply, "DNSSEC")), "no") != 0);
}

void nd_links_read_resolved(struct nd_links *links, nd_bus_reader *get_all)
{
    json_auto_t *manager = get_all(RESOLVED, "/org/freedesktop/resolve1", RESOLVED ".Manager");
    bool needs_stub = is_protected(manager);

    for (int index = -1; (index = next_index(manager, index)) < INT_MAX;) {
        char path[64];
        snprintf(path, sizeof(path), "/org/freedesktop/resolve1/link/_3%d", index);
        json_auto_t *own =
            index > LOOPBACK_INDEX ? get_all(RESOLVED, path, RESOLVED ".Link") : NULL;
        struct nd_link link = { .is_default =
                                    !index || json_is_true(property(own, "DefaultRoute")) };

        size_t i;
        json_t *row;
        json_array_foreach (property(manager, "DNSEx"), i, row)
            if (index_of(row) == index)
                read_server(&link, row);
        json_array_foreach (property(manager, "Domains"), i, row)
            if (index_of(row) == index)
                add_domain(&link, text_of(json_array_get(row, 1)),
                           json_is_true(json_array_get(row, 2)));
        add_link(links, &link);

        /* systemd-resolved lists a loopback server under the loopback interface, so the link that
         * it serves is unknown. */
        needs_stub |= is_protected(own) || (index == LOOPBACK_INDEX && link.servers.count);
    }

    /* Ask systemd-resolved's stub, because asking the servers directly would lose the encryption,
     * the DNSSEC validation, or the routing to a loopback server. */
    if (needs_stub) {
        static const char stub[] = "nameserver 127.0.0.53";
        links->count = 0;
        nd_links_read_record(links, stub, strlen(stub));
        links->items[0].is_default = true;
    }
}

/* A record's servers never become default servers here, because resolvconf has already chosen the
 * default servers by its own rules and written them to resolv.conf. */
void nd_links_read_record(struct nd_links *links, const char *text, size_t len)
{
    struct nd_link link = { 0 };
    struct nd_resolv_conf conf;
    nd_resolv_conf_parse(text, len, &conf);
    for (size_t i = 0; i < conf.server_count; i++)
        nd_servers_add(&link.servers, &conf.servers[i]);

    for (struct nd_span rest = nd_span_of_file(text, len); rest.at < rest.end;) {
        struct nd_span line = nd_span_next_line(&rest, "#;");
        char word[2 * ND_NAME_MAX];
        nd_span_next_word(&line, word, sizeof(word));
        bool has_domains = strcmp(word, "search") == 0 || strcmp(word, "domain") == 0;
        while (has_domains && nd_span_next_word(&line, word, sizeof(word)))
            add_domain(&link, word, false);
    }
    add_link(links, &link);
}
