/* The query log: a line of JSON for each reply that its filter takes. Once the daemon serves, only
 * the log's own thread touches the file, so a slow disk or reader costs lines and never time. Like
 * the daemon's log, there is one in the process. */
#pragma once

#include "daemon/privileges.h"
#include "history/event.h"

/* Opens the file while the daemon still has its privileges, and gives a new one to `user`. Blocks.
 * Starts no thread. A failure is left for the thread to try again and to report. */
void nd_query_log_prepare(const struct nd_config *config, const struct nd_user *user);

/* Follows the settings, and opens the file anew if it has been renamed or removed. Call it once the
 * privileges are gone, and at each reload. */
void nd_query_log_apply(const struct nd_config *config);

/* Only if config->query_log is set. */
void nd_query_log_write(const struct nd_config *config, const struct nd_event *event);

/* The kernel cache has given replies that it cannot describe. */
void nd_query_log_miss(const struct nd_config *config, uint32_t count);

/* Lines lost so far. */
uint64_t nd_query_log_dropped(void);

/* Says in the daemon's log, now and then, how many lines were lost. Call it at each heartbeat. */
void nd_query_log_beat(void);

/* Waits briefly for queued lines to be written. */
void nd_query_log_stop(void);
