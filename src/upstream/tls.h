/* TLS towards a server (RFC 7858), through OpenSSL. The certificate is always verified.
 * OpenSSL writes without MSG_NOSIGNAL, so the process must ignore SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The authorities that are trusted, and a session with one server. */
struct nd_trust;
struct nd_tls;

/* Reads the file, or the system's authorities for NULL, and so may block. Returns 0, -ENOMEM, or
 * -EINVAL if the file has no certificate. */
int nd_trust_new(const char *ca_file, struct nd_trust **out);

/* Sessions may outlive it. Accepts NULL. */
void nd_trust_free(struct nd_trust *trust);

/* For a socket that need not be connected yet. Returns NULL without memory or trust. */
struct nd_tls *nd_tls_new(struct nd_trust *trust, int fd, const char *name);

/* Accepts NULL. */
void nd_tls_free(struct nd_tls *tls);

/* These carry on the handshake too. They return a length, -EAGAIN, -ECONNRESET at the end of the
 * stream, one of the ND_ETLS errors of wire/route.h, or the socket's own. */
ssize_t nd_tls_read(struct nd_tls *tls, void *bytes, size_t len);
ssize_t nd_tls_write(struct nd_tls *tls, const void *bytes, size_t len);

/* Whether the last of them is waiting to write, rather than to read. */
bool nd_tls_wants_write(const struct nd_tls *tls);

/* Whether bytes can be read that no poll would tell of. */
bool nd_tls_has_bytes(const struct nd_tls *tls);
