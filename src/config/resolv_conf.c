#include "config/resolv_conf.h"

#include <arpa/inet.h>
#include <string.h>

#include "config/lines.h"
#include "wire/dns.h"

/* Accepts every address that glibc or musl accepts, and also a port. Returns 0 or a negative
 * errno. */
static int parse_server(char *text, union nd_addr *out)
{
    /* Both libraries accept old forms of IPv4 address, such as 127.1, and read a number with a
     * leading zero as octal. */
    struct in_addr host;
    if (inet_aton(text, &host)) {
        *out = (union nd_addr){
            .in = { .sin_family = AF_INET, .sin_port = htons(ND_DNS_PORT), .sin_addr = host },
        };
        return 0;
    }

    int scoped = nd_addr_parse(text, ND_DNS_PORT, out);
    char *scope = strchr(text, '%');
    if (!scope)
        return scoped;

    /* Only a link-local address needs its scope. On any other address glibc ignores the scope, even
     * if it names no interface. */
    const char *rest = strchrnul(scope, ']');
    memmove(scope, rest, strlen(rest) + 1);
    union nd_addr bare;
    if (nd_addr_parse(text, ND_DNS_PORT, &bare) < 0 || bare.sa.sa_family != AF_INET6 ||
        IN6_IS_ADDR_LINKLOCAL(&bare.in6.sin6_addr))
        return scoped;
    *out = bare;
    return 0;
}

static void parse_line(struct nd_span line, unsigned number, struct nd_resolv_conf *out)
{
    char word[2 * sizeof(struct nd_addr_text)];
    nd_span_next_word(&line, word, sizeof(word));
    if (strcasecmp(word, "options") == 0) {
        /* glibc compares only the start of an option, so it also accepts "use-vc,". */
        while (nd_span_next_word(&line, word, sizeof(word)))
            out->tcp |= strncasecmp(word, "use-vc", strlen("use-vc")) == 0;
        return;
    }
    if (strcasecmp(word, "nameserver") != 0)
        return;

    union nd_addr server;
    nd_span_next_word(&line, word, sizeof(word));
    bool cut_short = strlen(word) == sizeof(word) - 1;
    if (cut_short || parse_server(word, &server) < 0) {
        if (!out->bad_line)
            out->bad_line = number;
        return;
    }

    for (size_t i = 0; i < out->server_count; i++)
        if (nd_addr_equal(&out->servers[i], &server))
            return;
    if (out->server_count < ND_RESOLV_CONF_MAX_SERVERS)
        out->servers[out->server_count++] = server;
}

void nd_resolv_conf_parse(const char *text, size_t len, struct nd_resolv_conf *out)
{
    *out = (struct nd_resolv_conf){ 0 };

    struct nd_span rest = nd_span_of_file(text, len);
    for (unsigned number = 1; rest.at < rest.end; number++)
        parse_line(nd_span_next_line(&rest, "#;"), number, out);
}
