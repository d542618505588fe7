/* Keeps the history, and passes it to the daemon that serves next. That is done only once the other
 * daemon serves, so the history delays no hand-over and misses none of the last replies. */
#pragma once

#include "history/reader.h"
#include "history/transfer.h"
#include "life/life.h"

/* Fill in the first group of fields, and zero the rest. */
struct nd_recorder {
    struct nd_history *history;
    struct nd_life *life;

    int link;                         /* the link that is given the history */
    struct nd_history_reader *reader; /* while rows are left to give it */
    struct nd_transfer *transfer;     /* NULL unless there is an heir */
    uint64_t passed_on_ms;            /* what began before this is not taken back; or 0 */
};

void nd_recorder_deinit(struct nd_recorder *recorder);

void nd_recorder_add(struct nd_recorder *recorder, const struct nd_event *event);

/* Whether another daemon has taken over, and has yet to be given the history. */
bool nd_recorder_is_due(const struct nd_recorder *recorder);

/* Call in every turn of the loop, before nd_life_step. It leaves a backlog on the link until it is
 * done, which keeps the daemon from exiting. */
void nd_recorder_step(struct nd_recorder *recorder, uint64_t now_ms);

void nd_recorder_receive(struct nd_recorder *recorder, const uint8_t *piece, size_t len);
