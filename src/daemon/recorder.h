/* Adds replies to the history, and sends the history to the daemon that serves next. Sending begins
 * only once that daemon serves, so it does not delay the hand-over, and it includes this daemon's
 * last replies. */
#pragma once

#include "history/reader.h"
#include "history/transfer.h"
#include "life/life.h"

/* Fill in the first group of fields, and zero the rest. */
struct nd_recorder {
    struct nd_history *history;
    struct nd_life *life;

    int link;                         /* to the daemon that is sent the history */
    struct nd_history_reader *reader; /* NULL unless rows remain to be sent */
    struct nd_transfer *transfer;     /* NULL unless another daemon has taken over */

    /* When the history was last passed on, or 0. If the other daemon sends it back, rows older than
     * this are skipped, because this daemon still has them. */
    uint64_t passed_on_ms;
};

void nd_recorder_deinit(struct nd_recorder *recorder);

void nd_recorder_add(struct nd_recorder *recorder, const struct nd_event *event);

/* Whether another daemon has taken over, and sending the history to it has not yet begun. */
bool nd_recorder_is_due(const struct nd_recorder *recorder);

/* Call this in every turn of the loop, before nd_life_step. Until the whole history is sent, it
 * leaves a backlog on the link, which keeps the daemon from exiting. */
void nd_recorder_step(struct nd_recorder *recorder, uint64_t now_ms);

void nd_recorder_receive(struct nd_recorder *recorder, const uint8_t *piece, size_t len);
