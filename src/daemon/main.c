/* The entry point of neardnsd. It loads the settings, and then serves, checks them or prints
 * help. */
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/daemon.h"
#include "util/log.h"

#define EXIT_USAGE 2

static int serve(struct nd_daemon *daemon)
{
    signal(SIGPIPE, SIG_IGN);

    /* Raise the limit on open files. The usual soft limit of 1024 exists only to protect programs
     * that use select. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    int ret = nd_log_start();
    if (ret < 0) {
        nd_log("cannot start: %s", strerror(-ret));
        return EXIT_FAILURE;
    }
    ret = nd_daemon_start(daemon);
    if (ret == 0) {
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
        nd_daemon_deinit(daemon);
    }
    nd_log_stop();
    return ret < 0 || nd_life_has_failed(&daemon->restart.life) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static struct nd_daemon daemon;

#ifdef __GLIBC__
    /* Fix the threshold, which glibc would otherwise raise when a large block is freed. Each thread
     * of the pool would then keep the memory that it had used to load a hosts file. */
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
#endif

    if (nd_reload_load(&daemon.reload, argc, argv, &daemon.config) < 0) {
        nd_log("%s", daemon.reload.error.text);
        return daemon.reload.error.usage ? EXIT_USAGE : EXIT_FAILURE;
    }

    switch (daemon.config->action) {
    case ND_CONFIG_RUN:
        return serve(&daemon);
    case ND_CONFIG_CHECK:
        for (size_t i = 0; i < daemon.config->warning_count; i++)
            nd_log("%s", daemon.config->warnings[i]);
        puts("The settings are valid.");
        break;
    case ND_CONFIG_HELP:
        nd_config_help(stdout);
        break;
    case ND_CONFIG_VERSION:
        puts("neardnsd " ND_VERSION);
        break;
    }
    nd_config_free(daemon.config);
    nd_trust_free(daemon.reload.trust);
    return EXIT_SUCCESS;
}
