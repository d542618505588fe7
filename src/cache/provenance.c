#include "cache/provenance.h"

#include <stdlib.h>

#include "util/macro.h"

#define MAX_NUMBER ((1 << ND_SERVER_NUMBER_BITS) - 1)

/* The fetch may be half the range of fetched_s away from the expiry. The other half of the range
 * lets the expiry move later. */
#define MAX_GAP_MS (INT16_MAX / 2 * INT64_C(1000))

/* Server number N is in row N - 1. */
struct nd_numbered_server {
    union nd_addr addr;
    uint16_t next_in_bucket;
};

void nd_server_numbers_deinit(struct nd_server_numbers *numbers)
{
    free(numbers->rows);
}

/* The addresses come from the settings and not from an attacker, so the hash needs no key. */
static uint16_t *bucket_of(struct nd_server_numbers *numbers, const union nd_addr *addr)
{
    size_t len, hash = nd_addr_port(addr);
    const uint8_t *bytes = nd_addr_bytes(addr, &len);
    for (size_t i = 0; i < len; i++)
        hash = hash * 31 + bytes[i];
    return &numbers->buckets[hash % ND_LEN(numbers->buckets)];
}

static uint16_t number_of(struct nd_server_numbers *numbers, const union nd_addr *addr)
{
    if (addr->sa.sa_family == AF_UNSPEC)
        return 0;

    uint16_t *bucket = bucket_of(numbers, addr);
    for (uint16_t number = *bucket; number; number = numbers->rows[number - 1].next_in_bucket)
        if (nd_addr_equal(&numbers->rows[number - 1].addr, addr))
            return number;

    if (numbers->count == MAX_NUMBER)
        return 0;
    void *rows = reallocarray(numbers->rows, numbers->count + 1, sizeof(*numbers->rows));
    if (!rows)
        return 0;
    numbers->rows = rows;
    numbers->rows[numbers->count++] = (struct nd_numbered_server){ *addr, *bucket };
    *bucket = numbers->count;
    return *bucket;
}

struct nd_packed_provenance nd_provenance_pack(struct nd_server_numbers *numbers,
                                               const struct nd_provenance *provenance,
                                               uint64_t expires_ms)
{
    int64_t gap_ms = expires_ms - provenance->fetched_ms;
    return (struct nd_packed_provenance){
        .fetched_s = provenance->fetched_ms / 1000,
        .server = number_of(numbers, &provenance->server),
        .has_time = provenance->fetched_ms && gap_ms > -MAX_GAP_MS && gap_ms < MAX_GAP_MS,
        .joined = provenance->joined,
    };
}

struct nd_provenance nd_provenance_unpack(const struct nd_server_numbers *numbers,
                                          struct nd_packed_provenance packed, uint64_t expires_ms)
{
    struct nd_provenance provenance = { .joined = packed.joined };
    if (packed.server)
        provenance.server = numbers->rows[packed.server - 1].addr;

    /* Taking the middle of the second keeps the time within that second, although each hand-over
     * converts it to another process's clock and rounds it again. */
    int16_t gap_s = expires_ms / 1000 - packed.fetched_s;
    if (packed.has_time)
        provenance.fetched_ms = (expires_ms / 1000 - gap_s) * 1000 + 500;
    return provenance;
}
