#include "config/resolv_conf.h"

#include <string.h>

#include "config/tidy.h"
#include "wire/dns.h"

struct word {
    char s[sizeof(struct nd_addr_text)];
};

/* Returns "" at the end of the line, at a comment, and for a word too long to be an address. */
static struct word next_word(const char **at, const char *end)
{
    while (*at < end && (**at == ' ' || **at == '\t'))
        (*at)++;

    const char *start = *at;
    while (*at < end && !strchr(" \t#;", **at))
        (*at)++;

    struct word word = { "" };
    if ((size_t)(*at - start) < sizeof(word.s))
        memcpy(word.s, start, *at - start);
    return word;
}

static void parse_line(const char *at, const char *end, unsigned line, struct nd_resolv_conf *out)
{
    if (strcasecmp(next_word(&at, end).s, "nameserver") != 0)
        return;

    union nd_addr server;
    if (nd_addr_parse(next_word(&at, end).s, ND_DNS_PORT, &server) < 0) {
        if (!out->bad_line)
            out->bad_line = line;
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

    size_t start = nd_bom_len(text, len);
    for (unsigned line = 1; start < len;) {
        size_t end = start;
        while (end < len && text[end] != '\n' && text[end] != '\r')
            end++;
        parse_line(text + start, text + end, line, out);
        line += end < len && text[end] == '\n';
        start = end + 1;
    }
}
