#include "config/hosts.h"

#include <errno.h>
#include <string.h>

#include "config/lines.h"
#include "util/addr.h"
#include "util/macro.h"
#include "wire/name.h"

#define TTL_S 10

/* The bytes that a name may have. A name with any other, such as "*" or a comma, would not do what
 * its author meant. */
static const char name_bytes[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

static int reverse_name(const uint8_t *host, size_t len, struct nd_name *out)
{
    char text[80], *at = text;
    for (size_t i = len; i-- > 0;)
        at += len == 4 ? snprintf(at, 5, "%u.", host[i])
                       : snprintf(at, 5, "%x.%x.", host[i] & 15, host[i] >> 4);
    snprintf(at, text + sizeof(text) - at, "%s.arpa", len == 4 ? "in-addr" : "ip6");
    return nd_name_parse(text, out);
}

static int add(struct nd_records *records, const struct nd_name *name, uint16_t type,
               const uint8_t *data, size_t len, bool host_only)
{
    struct nd_local_record record = {
        name->wire, ND_FROM_HOSTS, type, TTL_S, data, len, host_only
    };
    return nd_records_add(records, &record);
}

/* Returns 0, -ENOMEM, or -EINVAL if some of the line was skipped. */
static int parse_line(struct nd_span line, struct nd_records *records)
{
    char word[2 * ND_NAME_MAX] = "";
    if (!nd_span_next_word(&line, word, sizeof(word)))
        return 0;

    /* DNS cannot carry the scope of an address. */
    struct nd_cidr host;
    if (strpbrk(word, "%/") || nd_cidr_parse(word, &host) < 0)
        return -EINVAL;
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(&host.base, &len);

    /* Block lists give thousands of names the address 0.0.0.0 or ::, which gets no PTR record. */
    bool needs_name = !nd_addr_is_wildcard(&host.base);
    bool host_only = nd_addr_is_loopback(&host.base);
    int ret = 0;

    for (struct nd_name name; nd_span_next_word(&line, word, sizeof(word));) {
        if (word[0] == '.' || word[strspn(word, name_bytes)] || nd_name_parse(word, &name) < 0) {
            ret = -EINVAL;
            continue;
        }
        if (add(records, &name, len == 4 ? ND_TYPE_A : ND_TYPE_AAAA, bytes, len, host_only) < 0)
            return -ENOMEM;
        struct nd_name reverse;
        if (needs_name &&
            (reverse_name(bytes, len, &reverse) < 0 ||
             add(records, &reverse, ND_TYPE_PTR, name.wire, nd_name_len(name.wire), host_only) < 0))
            return -ENOMEM;
        needs_name = false;
    }
    return ret;
}

int nd_hosts_parse(const char *text, size_t len, struct nd_records *records, unsigned *bad_line)
{
    struct nd_span rest = nd_span_of_file(text, len);
    *bad_line = 0;

    for (unsigned number = 1; rest.at < rest.end; number++) {
        int ret = parse_line(nd_span_next_line(&rest, "#"), records);
        if (ret == -ENOMEM)
            return ret;
        if (ret < 0 && !*bad_line)
            *bad_line = number;
    }
    return 0;
}
