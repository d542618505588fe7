/* TLS towards a server (RFC 7858), through OpenSSL. The certificate is always verified.
 * OpenSSL writes without MSG_NOSIGNAL, so the process must ignore SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* nd_trust is the set of trusted certificate authorities. nd_tls is a session with one server. */
struct nd_trust;
struct nd_tls;

/* Reads the authorities from ca_file, or the system's authorities if that is NULL, and so may
 * block. Returns 0, -ENOMEM, or -EINVAL if the file cannot be read or has no certificate. */
int nd_trust_new(const char *ca_file, struct nd_trust **out);

/* Sessions that were made with the trust may outlive it. Accepts NULL. */
void nd_trust_free(struct nd_trust *trust);

/* Starts a session on a socket, which need not be connected yet. Returns NULL if `trust` is NULL or
 * memory runs out. */
struct nd_tls *nd_tls_new(struct nd_trust *trust, int fd, const char *name);

/* Accepts NULL. */
void nd_tls_free(struct nd_tls *tls);

/* Reading and writing also drive the handshake. Both return a length, -EAGAIN, -ECONNRESET at the
 * end of the stream, one of the ND_ETLS errors of wire/route.h, or the socket's own error. */
ssize_t nd_tls_read(struct nd_tls *tls, void *bytes, size_t len);
ssize_t nd_tls_write(struct nd_tls *tls, const void *bytes, size_t len);

/* Whether the last read or write is waiting for the socket to become writable, rather than
 * readable. */
bool nd_tls_wants_write(const struct nd_tls *tls);

/* Whether OpenSSL holds decrypted bytes that have not been read. Polling the socket does not show
 * them. */
bool nd_tls_has_bytes(const struct nd_tls *tls);
