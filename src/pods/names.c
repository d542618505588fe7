#include "pods/names.h"

#include <errno.h>
#include <string.h>

#include "util/macro.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

struct nd_pod_slot {
    uint64_t address[2]; /* IPv4 is mapped into IPv6 */
    const char *name;    /* NULL in a free slot */
};

bool nd_pod_name_is_valid(const char *name)
{
    size_t first = strspn(name, NAME_CHARACTERS);
    if (first == 0 || name[first] != '/')
        return false;

    size_t second = strspn(name + first + 1, NAME_CHARACTERS), len = first + 1 + second;
    return second > 0 && name[len] == '\0' && len <= ND_POD_NAME_MAX;
}

static struct nd_pod_slot key_of(const union nd_addr *addr)
{
    struct nd_pod_slot key = { 0 };
    if (addr->sa.sa_family == AF_INET)
        memcpy(&key.address[1], (uint32_t[]){ htonl(0xffff), addr->in.sin_addr.s_addr }, 8);
    else
        memcpy(key.address, &addr->in6.sin6_addr, sizeof(key.address));
    return key;
}

/* Returns the slot that has the key, or the free slot where the key belongs. The hash needs no
 * secret, because the network plugin chooses the addresses in the table, and clients do not. */
static struct nd_pod_slot *slot_for(const struct nd_pod_names *names, const struct nd_pod_slot *key)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t mixed = key->address[0] * golden ^ key->address[1];
    size_t at = (mixed ^ mixed >> 32) * golden >> (64 - names->slot_bits);

    for (;; at = (at + 1) & (((size_t)1 << names->slot_bits) - 1)) {
        struct nd_pod_slot *slot = &names->slots[at];
        if (!slot->name || memcmp(slot->address, key->address, sizeof(key->address)) == 0)
            return slot;
    }
}

const char *nd_pod_names_find(const struct nd_pod_names *names, const union nd_addr *addr)
{
    if (names->count == 0)
        return NULL;
    struct nd_pod_slot key = key_of(addr);
    return slot_for(names, &key)->name;
}

static void add_line(struct nd_pod_names *names, char *line)
{
    const char *address = strsep(&line, " "), *name = line;
    union nd_addr addr;
    if (!name || !nd_pod_name_is_valid(name) || nd_addr_parse(address, 0, &addr) < 0)
        return;

    struct nd_pod_slot entry = key_of(&addr), *slot = slot_for(names, &entry);
    entry.name = name;
    names->count += !slot->name;
    *slot = entry;
}

int nd_pod_names_parse(const char *bytes, size_t len, struct nd_pod_names *out)
{
    size_t lines = 0;
    for (size_t i = 0; i < len; i++)
        lines += bytes[i] == '\n';

    /* At most a quarter of the slots are taken, so most searches end at their first slot. */
    struct nd_pod_names names = { .slot_bits = 1 };
    while ((size_t)1 << names.slot_bits < 4 * ND_MIN(lines, ND_POD_ADDRESSES_MAX))
        names.slot_bits++;
    names.slots = calloc((size_t)1 << names.slot_bits, sizeof(*names.slots));
    names.text = strndup(bytes, len);
    if (!names.slots || !names.text) {
        nd_pod_names_deinit(&names);
        return -ENOMEM;
    }

    /* A last line without its newline may have been cut short. */
    char *rest = names.text;
    while (strchr(rest, '\n') && names.count < ND_POD_ADDRESSES_MAX)
        add_line(&names, strsep(&rest, "\n"));
    *out = names;
    return 0;
}

void nd_pod_names_deinit(struct nd_pod_names *names)
{
    free(names->slots);
    free(names->text);
    *names = (struct nd_pod_names){ 0 };
}

bool nd_pod_names_within(const struct nd_pod_names *names, const struct nd_pod_names *other)
{
    for (size_t i = 0; names->count && i < (size_t)1 << names->slot_bits; i++) {
        const struct nd_pod_slot *slot = &names->slots[i];
        const char *name = slot->name && other->count ? slot_for(other, slot)->name : NULL;
        if (slot->name && (!name || strcmp(name, slot->name) != 0))
            return false;
    }
    return true;
}
