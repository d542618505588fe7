#include "import/words.h"

#include <ctype.h>
#include <string.h>

#include "util/addr.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_NAME_BYTES = 253,
    MAX_LABEL_BYTES = 63,
    MAX_DIGITS = 9,
};

/* Installers spell a placeholder with different punctuation and prefixes, so it is recognized by
 * its last letters alone. */
static const struct {
    const char *ending;
    enum nd_placeholder meaning;
} placeholders[] = {
    { "dnsdomain", ND_PLACEHOLDER_DOMAIN },
    { "clusterdomain", ND_PLACEHOLDER_DOMAIN },
    { "upstreamservers", ND_PLACEHOLDER_NODE_SERVERS },
    { "upstreamforwardtarget", ND_PLACEHOLDER_NODE_SERVERS },
    { "forwardtarget", ND_PLACEHOLDER_CLUSTER_DNS },
    { "clusterdns", ND_PLACEHOLDER_CLUSTER_DNS },
    { "pillardnsserver", ND_PLACEHOLDER_CLUSTER_DNS },
    { "dnsserverip", ND_PLACEHOLDER_CLUSTER_DNS },
};

static bool ends_with(const char *text, const char *ending)
{
    size_t len = strlen(text), ending_len = strlen(ending);
    return len >= ending_len && strcmp(text + len - ending_len, ending) == 0;
}

const char *nd_word_after(const char *word, const char *prefix)
{
    return strncasecmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

enum nd_placeholder nd_word_placeholder(const char *word)
{
    if (!nd_word_after(word, "__") && !nd_word_after(word, "{{") && word[0] != '$')
        return ND_PLACEHOLDER_NONE;

    char letters[MAX_NAME_BYTES + 1] = "";
    for (size_t len = 0; *word && len < MAX_NAME_BYTES; word++)
        if (isalpha((unsigned char)*word))
            letters[len++] = (char)tolower(*word);
    for (size_t i = 0; i < ND_LEN(placeholders); i++)
        if (ends_with(letters, placeholders[i].ending))
            return placeholders[i].meaning;
    return ND_PLACEHOLDER_UNKNOWN;
}

const char *nd_word_variable(struct nd_job *job, unsigned line, const char *word)
{
    const char *name = nd_word_after(word, "{$");
    int len = name ? (int)strspn(name, LOWER UPPER DIGITS "_") : 0;
    if (len == 0 || len > MAX_LABEL_BYTES || name[len] != '}')
        return NULL;
    const char *port = name + len + 1;
    if (*port && (*port != ':' || nd_word_number(port + 1) < 1 || nd_word_number(port + 1) > 65535))
        return NULL;

    nd_job_leftover(job, line,
                    "{$%.*s}: the settings use this variable too; set it in the DaemonSet, to one "
                    "address or zone, or write its value",
                    len, name);
    return nd_job_format(job, "${%.*s}%s", len, name, port);
}

const char *nd_word_name(struct nd_job *job, const char *word)
{
    if (strcmp(word, ".") == 0)
        return ".";
    size_t len = strlen(word) - ends_with(word, ".");
    if (len > MAX_NAME_BYTES || nd_word_placeholder(word) ||
        word[strspn(word, LOWER UPPER DIGITS "-_.")])
        return NULL;

    char *name = nd_job_copy(job, word, len);
    for (char *label = name; label <= name + len; label++) {
        size_t label_len = strcspn(label, ".");
        if (label_len == 0 || label_len > MAX_LABEL_BYTES)
            return NULL;
        for (; label_len > 0; label_len--, label++)
            *label = (char)tolower(*label);
    }
    return name;
}

bool nd_word_is_host_name(const char *name)
{
    return name[strspn(name, DIGITS ".")] != '\0';
}

void nd_words_push(struct nd_job *job, struct nd_word **list, const char *text)
{
    struct nd_word *word = nd_job_alloc(job, sizeof(*word));
    *word = (struct nd_word){ *list, text };
    *list = word;
}

/* Adds the reverse zones of a range. If its prefix ends within a label, as a /22 does, there is one
 * zone for each value that the label can have. */
static void push_reverse_zones(struct nd_job *job, const struct nd_cidr *range,
                               struct nd_word **list)
{
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(&range->base, &len);
    bool is_ipv4 = len == sizeof(struct in_addr);
    unsigned label_bits = is_ipv4 ? 8 : 4;
    const char *zone = is_ipv4 ? "in-addr.arpa" : "ip6.arpa";

    for (unsigned bit = 0; bit < range->bits; bit += label_bits) {
        unsigned label = is_ipv4 ? bytes[bit / 8] : (bytes[bit / 8] >> (4 - bit % 8)) & 0xf;
        if (bit + label_bits > range->bits) {
            unsigned count = 1U << (bit + label_bits - range->bits);
            for (unsigned i = 0; i < count; i++)
                nd_words_push(job, list,
                              nd_job_format(job, is_ipv4 ? "%u.%s" : "%x.%s",
                                            (label & ~(count - 1)) + i, zone));
            return;
        }
        zone = nd_job_format(job, is_ipv4 ? "%u.%s" : "%x.%s", label, zone);
    }
    nd_words_push(job, list, zone);
}

void nd_word_zones(struct nd_job *job, unsigned line, const char *word, struct nd_word **list)
{
    struct nd_cidr range;
    if (strchr(word, '/') && !strchr(word, '%') && nd_cidr_parse(word, &range) == 0) {
        push_reverse_zones(job, &range, list);
        return;
    }

    const char *zone = nd_word_name(job, word);
    if (nd_word_placeholder(word) == ND_PLACEHOLDER_DOMAIN) {
        zone = ND_USUAL_CLUSTER_DOMAIN;
        nd_job_note(job, line, "%.64s: taken to be %s", word, zone);
    } else if (!zone && !strchr(word, ':')) {
        zone = nd_word_variable(job, line, word);
    }
    if (zone)
        nd_words_push(job, list, zone);
    else
        nd_job_leftover(
            job, line,
            "%.64s: not a zone, so what is set for it is left out; write a name such as "
            "corp.example, which covers the names below it",
            word);
}

long nd_word_number(const char *word)
{
    size_t len = word ? strspn(word, DIGITS) : 0;
    return len == 0 || len > MAX_DIGITS || word[len] ? -1 : strtol(word, NULL, 10);
}

long nd_word_duration_s(const char *word)
{
    long long total_s = 0;
    do {
        size_t len = strspn(word, DIGITS);
        long long unit_s = word[len] == 'h' ? 3600 : word[len] == 'm' ? 60 : word[len] == 's';
        if (len == 0 || len > MAX_DIGITS || unit_s == 0)
            return -1;
        total_s += strtol(word, NULL, 10) * unit_s;
        word += len + 1;
    } while (*word);
    return (long)ND_MIN(total_s, INT32_MAX);
}

bool nd_word_within(const char *name, const char *zone)
{
    size_t len = strlen(name), zone_len = strlen(zone);
    return strcmp(zone, ".") == 0 ||
           (ends_with(name, zone) && (len == zone_len || name[len - zone_len - 1] == '.'));
}

bool nd_words_cover(const struct nd_word *zones, const char *name)
{
    while (zones && !nd_word_within(name, zones->text))
        zones = zones->next;
    return zones != NULL;
}
