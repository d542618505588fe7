/* Writes and reads a snapshot: the cache as a stream of bytes, which is saved in the state
 * directory or sent in a hand-over. docs/restarts.md has the format. There is no I/O here: the
 * writer fills a buffer, and the reader is given a buffer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cache/provenance.h"
#include "wire/answer.h"

#define ND_SNAPSHOT_VERSION 1
#define ND_SNAPSHOT_PIECE_MAX (128 * 1024)

/* The time for which witnesses may extend a denial is stored as a number of these periods. */
#define ND_TRUST_PERIOD_MS 16000

/* One moment as read on each clock that can tell a later process how old a snapshot is. */
struct nd_moment {
    uint64_t now_ms;  /* the process's own clock */
    uint64_t boot_ms; /* the time since the host booted */
    uint64_t wall_ms;
    char boot_id[36];
};

#define ND_MOMENT_SIZE (8 + 8 + 36)

/* Writes ND_MOMENT_SIZE bytes, and returns the position after them. */
uint8_t *nd_moment_put(uint8_t *at, const struct nd_moment *now);

/* Reads a moment, and sets *out_ms to how long before `now` it was. Returns 0 or -EBADMSG. */
int nd_moment_read_age(struct nd_reader *block, const struct nd_moment *now, uint64_t *out_ms);

/* A cache entry as a snapshot holds it. The times are on this process's own clock. */
struct nd_saved_entry {
    const struct nd_answer *answer;
    uint64_t expires_ms, asked_ms;
    uint32_t first_server_hash; /* of its zone; see nd_server_hash */
    uint16_t ttl_s;
    uint8_t use_pattern, hits;
    uint8_t trusted_periods; /* how long past its expiry a witness may extend it; under 64 */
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

/* Appends an entry to writer->piece, or returns false if it does not fit. Any entry fits a piece
 * that is less than a third full. */
bool nd_snapshot_add(struct nd_snapshot_writer *writer, const struct nd_saved_entry *entry);

/* Completes writer->piece and returns its length, which is 0 if there is nothing new. Write the
 * piece out before adding more entries, since they overwrite it. */
size_t nd_snapshot_take(struct nd_snapshot_writer *writer, bool is_last);

/* Set `now` and `restore`, and zero the rest. */
struct nd_snapshot_reader {
    struct nd_moment now;

    /* Called for each entry. If it is NULL, only the checksums are verified. */
    void (*restore)(void *ctx, const struct nd_saved_entry *entry);

    void *ctx;

    uint32_t version;
    bool ended;
    bool age_is_guessed;
    uint64_t began_ms, check;
    union nd_answer_buffer answer;
};

/* Reads one or more whole pieces. Returns 0, -EPROTONOSUPPORT for another version of the format,
 * -ENODATA if the bytes end within a block, or -EBADMSG. */
int nd_snapshot_read(struct nd_snapshot_reader *reader, const uint8_t *bytes, size_t len);
