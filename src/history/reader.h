/* Reads the rows of a history in the order of their first replies, a few at a time. The history may
 * change in between: the reader skips rows that have been dropped, and does not see new ones. */
#pragma once

#include "history/history.h"

struct nd_history_reader;

/* The history must outlive it. Returns NULL without memory. */
struct nd_history_reader *nd_history_reader_new(const struct nd_history *history);

/* Accepts NULL. */
void nd_history_reader_free(struct nd_history_reader *reader);

/* Returns NULL at the end. The row is borrowed until the reader or the history is next used. */
const struct nd_history_row *nd_history_read(struct nd_history_reader *reader);
