#include "wire/name.h"

#include <errno.h>
#include <ldns/ldns.h>
#include <string.h>

size_t nd_name_len(const uint8_t *name)
{
    size_t at = 0;
    while (name[at])
        at += 1 + name[at];
    return at + 1;
}

size_t nd_name_labels(const uint8_t *name)
{
    size_t labels = 0;
    for (; *name; name += 1 + *name)
        labels++;
    return labels;
}

const uint8_t *nd_name_skip(const uint8_t *name, size_t labels)
{
    for (; labels > 0; labels--)
        name += 1 + *name;
    return name;
}

bool nd_name_join(const uint8_t *labels, size_t len, const uint8_t *suffix, struct nd_name *out)
{
    size_t suffix_len = nd_name_len(suffix);
    if (len + suffix_len > ND_NAME_MAX)
        return false;
    memcpy(mempcpy(out->wire, labels, len), suffix, suffix_len);
    return true;
}

void nd_name_set(struct nd_name *to, const uint8_t *name)
{
    memcpy(to->wire, name, nd_name_len(name));
}

bool nd_name_equal(const uint8_t *a, const uint8_t *b)
{
    size_t len = nd_name_len(a);
    return len == nd_name_len(b) && memcmp(a, b, len) == 0;
}

bool nd_name_within(const uint8_t *name, const uint8_t *zone)
{
    size_t zone_len = nd_name_len(zone), left = nd_name_len(name);
    while (left > zone_len) {
        left -= 1 + *name;
        name += 1 + *name;
    }
    return left == zone_len && memcmp(name, zone, left) == 0;
}

int nd_name_parse(const char *text, struct nd_name *out)
{
    ldns_rdf *rdf = NULL;
    if (ldns_str2rdf_dname(&rdf, text) != LDNS_STATUS_OK || !rdf)
        return -EINVAL;

    size_t len = ldns_rdf_size(rdf);
    if (len <= ND_NAME_MAX) {
        *out = (struct nd_name){ 0 };
        for (size_t i = 0; i < len; i++)
            out->wire[i] = nd_lower(ldns_rdf_data(rdf)[i]);
    }
    ldns_rdf_deep_free(rdf);
    return len <= ND_NAME_MAX ? 0 : -EINVAL;
}

/* This does not use ldns, which leaves quotes, $ and @ unescaped although each has a meaning in a
 * zone file. */
struct nd_name_text nd_name_text(const uint8_t *name)
{
    struct nd_name_text text = { "." };
    for (char *at = text.s; *name; name += 1 + *name) {
        for (const uint8_t *byte = name + 1; byte <= name + *name; byte++) {
            if (*byte <= ' ' || *byte > '~') {
                at += snprintf(at, sizeof("\\255"), "\\%03u", *byte);
                continue;
            }
            if (strchr(".;()\\\"$@", *byte))
                *at++ = '\\';
            *at++ = *byte;
        }
        *at++ = '.';
    }
    return text;
}
