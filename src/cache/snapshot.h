/* The cache as bytes, for the state directory and for a hand-over. docs/restarts.md has the format.
 * No I/O: the writer fills a buffer, and the reader is given one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cache/provenance.h"
#include "wire/answer.h"

#define ND_SNAPSHOT_VERSION 1
#define ND_SNAPSHOT_PIECE_MAX (128 * 1024)

#define ND_TRUST_PERIOD_MS 16000

/* One moment, on every clock that can tell how long ago a snapshot was made. */
struct nd_moment {
    uint64_t now_ms;  /* the process's own clock */
    uint64_t boot_ms; /* the host's, since boot */
    uint64_t wall_ms;
    char boot_id[36];
};

#define ND_MOMENT_SIZE (8 + 8 + 36)

/* Returns the place after the moment. */
uint8_t *nd_moment_put(uint8_t *at, const struct nd_moment *now);

/* Reads a moment, and tells how long ago it was. Returns 0 or -EBADMSG. */
int nd_moment_read_age(struct nd_reader *block, const struct nd_moment *now, uint64_t *out_ms);

/* Times are on the process's own clock. */
struct nd_saved_entry {
    const struct nd_answer *answer;
    uint64_t expires_ms, asked_ms;
    uint32_t first_server_hash; /* stands for the first server of its zone */
    uint16_t ttl_s;
    uint8_t use_pattern, hits;
    uint8_t trusted_periods; /* after its expiry, for which a witness may extend it; under 64 */
    bool reused, counting_down;
    struct nd_provenance provenance; /* unknown if an older release wrote it */
    bool negative;                   /* not stored, but worked out by the reader */
};

struct nd_snapshot_writer {
    uint64_t began_ms, check;
    size_t len, block_at;
    uint8_t piece[ND_SNAPSHOT_PIECE_MAX];
};

void nd_snapshot_begin(struct nd_snapshot_writer *writer, const struct nd_moment *now);

/* Returns false if the piece is too full. One that is under a third full takes any entry. */
bool nd_snapshot_add(struct nd_snapshot_writer *writer, const struct nd_saved_entry *entry);

/* Completes writer->piece and returns its length, which is 0 if there is nothing new. Use it before
 * adding more. */
size_t nd_snapshot_take(struct nd_snapshot_writer *writer, bool is_last);

/* Set `now` and `restore`, and zero the rest. */
struct nd_snapshot_reader {
    struct nd_moment now;
    void (*restore)(void *ctx, const struct nd_saved_entry *entry); /* NULL only checks */
    void *ctx;

    uint32_t version;
    bool ended;
    bool age_is_guessed;
    uint64_t began_ms, check;
    union nd_answer_buffer answer;
};

/* Reads one or more whole pieces. Returns 0, -EPROTONOSUPPORT for another version, -ENODATA if the
 * bytes stop short, or -EBADMSG. */
int nd_snapshot_read(struct nd_snapshot_reader *reader, const uint8_t *bytes, size_t len);
