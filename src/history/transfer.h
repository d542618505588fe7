/* The history as bytes, for a hand-over. docs/history.md has the format. Times are written on the
 * wall clock, which is `wall_offset_ms` ahead of the daemon's, as two daemons' clocks may differ.
 */
#pragma once

#include "history/history.h"

#define ND_TRANSFER_PIECE_MAX (32 * 1024)

/* Set the offset and `len` to 0 to begin a piece. */
struct nd_transfer {
    int64_t wall_offset_ms;
    size_t len;
    uint8_t piece[ND_TRANSFER_PIECE_MAX];
};

/* Whether the piece has room for any one more item. */
bool nd_transfer_has_room(const struct nd_transfer *transfer);

void nd_transfer_add_row(struct nd_transfer *transfer, const struct nd_history_row *row);
void nd_transfer_add_gap(struct nd_transfer *transfer, const struct nd_history_gap *gap);
void nd_transfer_add_start(struct nd_transfer *transfer, uint64_t began_ms);

/* Adds a piece to the history, but for what began before `after_ms`. Items of an unknown kind, and
 * malformed ones, are skipped. */
void nd_transfer_read(struct nd_history *history, const uint8_t *piece, size_t len,
                      int64_t wall_offset_ms, uint64_t after_ms, uint64_t now_ms);
