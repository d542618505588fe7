/*
 * Preloaded into Node, this logs when a pool thread starts each lookup, and how long it runs.
 * Node itself sees only the sum of the running time and the wait for the thread.
 *
 * Lines go to stderr, in milliseconds of CLOCK_MONOTONIC: "began AT", and later "ran AT DURATION".
 */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static __typeof__(getaddrinfo) *real_getaddrinfo;

__attribute__((constructor)) static void find_real_getaddrinfo(void)
{
    *(void **)&real_getaddrinfo = dlsym(RTLD_NEXT, "getaddrinfo");
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    double began_ms = now_ms();
    dprintf(STDERR_FILENO, "began %f\n", began_ms);
    int ret = real_getaddrinfo(name, service, req, pai);
    dprintf(STDERR_FILENO, "ran %f %f\n", began_ms, now_ms() - began_ms);
    return ret;
}
