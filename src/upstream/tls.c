/* The two opaque types are OpenSSL's SSL_CTX and SSL. */
#include "upstream/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "wire/route.h"

int nd_trust_new(const char *ca_file, struct nd_trust **out)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context)
        return -ENOMEM;

    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

    /* Each message tells its own length, so a stream that is cut off does no harm. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);

    bool ok = SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
              (ca_file ? SSL_CTX_load_verify_file(context, ca_file)
                       : SSL_CTX_set_default_verify_paths(context));
    ERR_clear_error();
    if (!ok) {
        SSL_CTX_free(context);
        return -EINVAL;
    }
    *out = (struct nd_trust *)context;
    return 0;
}

void nd_trust_free(struct nd_trust *trust)
{
    SSL_CTX_free((SSL_CTX *)trust);
}

struct nd_tls *nd_tls_new(struct nd_trust *trust, int fd, const char *name)
{
    SSL *ssl = trust ? SSL_new((SSL_CTX *)trust) : NULL;
    if (!ssl)
        return NULL;

    /* A certificate may be for an address, but SNI takes only names. */
    SSL_set_connect_state(ssl);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) ||
                 (SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name));
    if (!named || !SSL_set_fd(ssl, fd)) {
        SSL_free(ssl);
        return NULL;
    }
    return (struct nd_tls *)ssl;
}

void nd_tls_free(struct nd_tls *tls)
{
    SSL *ssl = (SSL *)tls;
    if (ssl && SSL_is_init_finished(ssl))
        SSL_shutdown(ssl);
    SSL_free(ssl);
}

static int handshake_error(const SSL *ssl)
{
    switch (SSL_get_verify_result(ssl)) {
    case X509_V_OK:
        return -ND_ETLS_HANDSHAKE;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return -ND_ETLS_NAME;
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return -ND_ETLS_DATE;
    default:
        return -ND_ETLS_UNTRUSTED;
    }
}

/* A fault after the handshake is one connection's, and says nothing of the server. */
static ssize_t outcome(const SSL *ssl, bool was_established, int ret)
{
    int error = errno;
    switch (SSL_get_error(ssl, ret)) {
    case SSL_ERROR_NONE:
        return ret;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return -EAGAIN;
    case SSL_ERROR_SYSCALL:
        return error && error != EPIPE && error != EAGAIN ? -error : -ECONNRESET;
    case SSL_ERROR_SSL:
        return was_established ? -ECONNRESET : handshake_error(ssl);
    default:
        return -ECONNRESET;
    }
}

/* SSL_get_error looks at what earlier calls have left, too. */
static bool prepare(const SSL *ssl)
{
    ERR_clear_error();
    errno = 0;
    return SSL_is_init_finished(ssl);
}

ssize_t nd_tls_read(struct nd_tls *tls, void *bytes, size_t len)
{
    SSL *ssl = (SSL *)tls;
    bool established = prepare(ssl);
    return outcome(ssl, established, SSL_read(ssl, bytes, len));
}

ssize_t nd_tls_write(struct nd_tls *tls, const void *bytes, size_t len)
{
    SSL *ssl = (SSL *)tls;
    bool established = prepare(ssl);
    return outcome(ssl, established, SSL_write(ssl, bytes, len));
}

bool nd_tls_wants_write(const struct nd_tls *tls)
{
    return SSL_want_write((const SSL *)tls);
}

bool nd_tls_has_bytes(const struct nd_tls *tls)
{
    return SSL_pending((const SSL *)tls) > 0;
}
