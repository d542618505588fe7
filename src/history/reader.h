/* Reads the rows of a history in the order of their first replies. The history may change between
 * two reads: the reader then skips rows that have been dropped, and does not see new rows. */
#pragma once

#include "history/history.h"

struct nd_history_reader;

/* The history must outlive the reader. Returns NULL if memory is short. */
struct nd_history_reader *nd_history_reader_new(struct nd_history *history);

/* Accepts NULL. */
void nd_history_reader_free(struct nd_history_reader *reader);

/* Returns the next row, or NULL at the end. The row is valid until the reader or the history is
 * next used. */
const struct nd_history_row *nd_history_read(struct nd_history_reader *reader);

/* Whether the history has been resized since reading began. A resize moves all the rows, so the
 * reader then ends early. */
bool nd_history_reader_was_cut_short(const struct nd_history_reader *reader);
