#include "config/resolv_conf.h"

#include <string.h>

#include "config/lines.h"
#include "wire/dns.h"

static void parse_line(struct nd_span line, unsigned number, struct nd_resolv_conf *out)
{
    char word[2 * sizeof(struct nd_addr_text)]; /* so what is cut short is still no address */
    nd_span_next_word(&line, word, sizeof(word));
    if (strcasecmp(word, "options") == 0) {
        while (nd_span_next_word(&line, word, sizeof(word)))
            out->tcp |= strcasecmp(word, "use-vc") == 0;
        return;
    }
    if (strcasecmp(word, "nameserver") != 0)
        return;

    union nd_addr server;
    nd_span_next_word(&line, word, sizeof(word));
    if (nd_addr_parse(word, ND_DNS_PORT, &server) < 0) {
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
