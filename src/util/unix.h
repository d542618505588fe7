/* Unix stream sockets that have a name in the file system. */
#pragma once

#include <sys/un.h>

/* Returns 0, -ENOENT for an empty path, or -ENAMETOOLONG. */
int nd_unix_address(const char *path, struct sockaddr_un *out);

/* Returns a connected, blocking socket or a negative errno. The timeout limits each send, and also
 * the wait for room in a full backlog. */
int nd_unix_connect(const char *path, unsigned timeout_s);
