/* The query log writes a line of JSON for each reply that matches its filter. Once the daemon
 * serves, only the query log's own thread touches the file, so a slow disk or reader can cause lost
 * lines but never delays a reply. The process has a single query log. */
#pragma once

#include "daemon/privileges.h"
#include "history/event.h"

/* Opens the file while the daemon still has its privileges, and makes `user` the owner if the file
 * is new. It blocks, and starts no thread. After a failure, the thread later tries again and logs
 * the error. */
void nd_query_log_prepare(const struct nd_config *config, const struct nd_user *user);

/* Applies the settings, and reopens the file if it has been renamed or removed. Call it after the
 * privileges are dropped, and at each reload. */
void nd_query_log_apply(const struct nd_config *config);

/* Call this only if config->query_log is set. */
void nd_query_log_write(const struct nd_config *config, const struct nd_event *event);

/* Counts as lost lines the replies that the kernel cache could not attribute to a client. */
void nd_query_log_miss(const struct nd_config *config, uint32_t count);

/* Returns the number of lines lost so far. */
uint64_t nd_query_log_dropped(void);

/* Reports lost lines in the daemon's log, at most every few seconds. Call it at each heartbeat. */
void nd_query_log_beat(void);

/* Waits briefly for queued lines to be written. */
void nd_query_log_stop(void);
