/* Tests upstream connections with TLS. tests/system/test_tls.py covers the checks of
 * certificates. */
#include <fcntl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <signal.h>
#include <sys/mman.h>

#include "upstream_rig.h"

#define NAME "dns.test"

/* The server's side of a session, with a new certificate that the upstream is told to trust. */
static SSL *new_trusted_session(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *cert = X509_new();
    X509_EXTENSION *names = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:" NAME);
    X509_set_version(cert, X509_VERSION_3);
    X509_add_ext(cert, names, -1);
    X509_gmtime_adj(X509_getm_notBefore(cert), -3600);
    X509_gmtime_adj(X509_getm_notAfter(cert), 3600);
    X509_set_pubkey(cert, key);
    ck_assert(X509_sign(cert, key, EVP_sha256()));

    FILE *file = fdopen(memfd_create("ca", 0), "w");
    ck_assert(file && PEM_write_X509(file, cert) && fflush(file) == 0);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
    struct nd_trust *trust;
    ck_assert_int_eq(nd_trust_new(path, &trust), 0);
    nd_upstream_trust(upstream, trust);

    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL *ssl = SSL_new(context);
    ck_assert(SSL_use_certificate(ssl, cert) && SSL_use_PrivateKey(ssl, key));
    SSL_set_accept_state(ssl);

    fclose(file);
    SSL_CTX_free(context);
    X509_EXTENSION_free(names);
    X509_free(cert);
    EVP_PKEY_free(key);
    return ssl;
}

static void ask_over_tls(const struct server *server)
{
    struct nd_exchange exchange = exchange_with(server, 0);
    exchange.tls_name = NAME;
    exchange.connection = 1;
    nd_upstream_send(upstream, &exchange);
}

/* Accepts the connection, and answers its one query. The loop has yet to read the reply. */
static void answer_over_tls(struct server *server, SSL *ssl)
{
    accept_connection(server);
    fcntl(server->peer, F_SETFL, O_NONBLOCK);
    SSL_set_fd(ssl, server->peer);

    uint8_t frame[2 + ND_QUERY_WRITE_MAX];
    int len;
    while ((len = SSL_read(ssl, frame, sizeof(frame))) <= 0) {
        ck_assert_int_eq(SSL_get_error(ssl, len), SSL_ERROR_WANT_READ);
        await_readable(server->peer);
    }
    nd_put16(frame + 2 + ND_AT_FLAGS, ND_FLAG_QR);
    ck_assert_int_eq(SSL_write(ssl, frame, len), len);
    SSL_free(ssl);
}

START_TEST(reply_before_a_reset_is_kept)
{
    signal(SIGPIPE, SIG_IGN);
    struct server server = start_server("127.0.0.1", TCP);
    SSL *ssl = new_trusted_session();
    ask_over_tls(&server);
    answer_over_tls(&server, ssl);
    setsockopt(server.peer, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
               sizeof(struct linger));
    close(server.peer);

    ask_over_tls(&server); /* this write finds the reset before any read does */
    await_results(2);
    ck_assert_uint_eq(results.replies, 1);
    ck_assert_int_eq(results.result.error, -EAGAIN);
}
END_TEST

START_TEST(any_idle_connection_is_kept_for_10_s)
{
    struct server server = start_server("127.0.0.1", TCP);
    SSL *ssl = new_trusted_session();
    ask_over_tls(&server);
    answer_over_tls(&server, ssl);
    await_results(1);

    int open = count_sockets();
    pass_ms(6000);
    ck_assert_int_eq(count_sockets(), open);
    pass_ms(5000);
    ck_assert_int_eq(count_sockets(), open - 1);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("upstream_tls");
    TCase *tcase = upstream_case(suite);
    tcase_add_test(tcase, reply_before_a_reset_is_kept);
    tcase_add_test(tcase, any_idle_connection_is_kept_for_10_s);
    return suite;
}
