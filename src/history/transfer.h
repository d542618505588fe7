/* Encodes and decodes the history for a hand-over. docs/history.md describes the format. Two
 * daemons in different time namespaces have different clocks, so times are written on the host's
 * boot clock. Adding `boot_offset_ms` to a time of this daemon gives that. */
#pragma once

#include "history/history.h"

#define ND_TRANSFER_PIECE_MAX (32 * 1024)

/* One piece of the encoded history, which is sent as one packet. Set `boot_offset_ms` first, and
 * set `len` to 0 to begin each piece. */
struct nd_transfer {
    int64_t boot_offset_ms;
    size_t len;
    uint8_t piece[ND_TRANSFER_PIECE_MAX];
};

/* Whether the piece has room for one more item of any kind and size. */
bool nd_transfer_has_room(const struct nd_transfer *transfer);

void nd_transfer_add_row(struct nd_transfer *transfer, const struct nd_history_row *row);
void nd_transfer_add_gap(struct nd_transfer *transfer, const struct nd_history_gap *gap);
void nd_transfer_add_start(struct nd_transfer *transfer, uint64_t began_ms);

/* Adds the items in a piece to the history. Skips items whose time is before `after_ms`, items of
 * an unknown kind, and malformed items. */
void nd_transfer_read(struct nd_history *history, const uint8_t *piece, size_t len,
                      int64_t boot_offset_ms, uint64_t after_ms, uint64_t now_ms);
