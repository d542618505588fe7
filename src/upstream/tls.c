/* struct nd_trust is OpenSSL's SSL_CTX, whose count of references lets sessions outlive it. */
#include "upstream/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "util/macro.h"
#include "wire/route.h"

struct nd_tls {
    SSL *ssl;
    bool established;
    int error; /* once this is set, OpenSSL allows no more I/O, not even a shutdown */
};

int nd_trust_new(const char *ca_file, struct nd_trust **out)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context)
        return -ENOMEM;

    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

    /* Each DNS message carries its own length, so a stream that ends without TLS's closing alert
     * cannot pass off part of a message as the whole. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);

    /* Trust every certificate in the file, whether it is a root, an intermediate or the server's
     * own. */
    if (ca_file)
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);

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

/* OpenSSL allows no read after a write has failed, but a server that has closed the connection may
 * have sent replies first. So a write to a closed connection is reported as successful. The reads
 * then deliver those replies, and find the end of the stream. */
static long ignore_write_after_close(ND_UNUSED BIO *bio, int operation, ND_UNUSED const char *bytes,
                                     size_t len, ND_UNUSED int argi, ND_UNUSED long argl, int ret,
                                     size_t *written)
{
    if (operation != (BIO_CB_WRITE | BIO_CB_RETURN) || ret > 0 ||
        (errno != EPIPE && errno != ECONNRESET))
        return ret;
    *written = len;
    return 1;
}

struct nd_tls *nd_tls_new(struct nd_trust *trust, int fd, const char *name)
{
    SSL *ssl = trust ? SSL_new((SSL_CTX *)trust) : NULL;
    if (!ssl)
        return NULL;

    /* Only subjectAltName counts, and never the subject's CN (RFC 8310 section 8.1). */
    SSL_set_connect_state(ssl);
    SSL_set_hostflags(ssl,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);

    /* A certificate may be for an address, but SNI takes only names. */
    bool named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) ||
                 (SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name));
    struct nd_tls *tls = named && SSL_set_fd(ssl, fd) ? calloc(1, sizeof(*tls)) : NULL;
    if (!tls) {
        SSL_free(ssl);
        return NULL;
    }
    BIO_set_callback_ex(SSL_get_wbio(ssl), ignore_write_after_close);
    tls->ssl = ssl;
    return tls;
}

void nd_tls_free(struct nd_tls *tls)
{
    if (!tls)
        return;
    if (!tls->error && SSL_is_init_finished(tls->ssl))
        SSL_shutdown(tls->ssl);
    SSL_free(tls->ssl);
    free(tls);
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

/* Translates the result of SSL_read or SSL_write. A TLS error after the handshake is reported as a
 * reset, because it affects only this connection and is no reason to reject the server. */
static ssize_t outcome(struct nd_tls *tls, int ret)
{
    int error = errno;
    switch (SSL_get_error(tls->ssl, ret)) {
    case SSL_ERROR_NONE:
        return ret;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return -EAGAIN;
    case SSL_ERROR_SYSCALL:
        if (error && error != EPIPE && error != EAGAIN && error != ECONNRESET)
            return tls->error = -error;
        break;
    default:
        break;
    }
    return tls->error = tls->established ? -ECONNRESET : handshake_error(tls->ssl);
}

/* Clears old errors before a read or write, because SSL_get_error also sees what earlier calls have
 * left. */
static void prepare(struct nd_tls *tls)
{
    ERR_clear_error();
    errno = 0;
    tls->established |= SSL_is_init_finished(tls->ssl);
}

ssize_t nd_tls_read(struct nd_tls *tls, void *bytes, size_t len)
{
    prepare(tls);
    return tls->error ? tls->error : outcome(tls, SSL_read(tls->ssl, bytes, len));
}

ssize_t nd_tls_write(struct nd_tls *tls, const void *bytes, size_t len)
{
    prepare(tls);
    return tls->error ? tls->error : outcome(tls, SSL_write(tls->ssl, bytes, len));
}

bool nd_tls_wants_write(const struct nd_tls *tls)
{
    return SSL_want_write(tls->ssl);
}

bool nd_tls_has_bytes(const struct nd_tls *tls)
{
    return SSL_pending(tls->ssl) > 0;
}
