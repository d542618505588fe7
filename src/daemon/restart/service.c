#include "daemon/restart/service.h"

#include <fcntl.h>
#include <systemd/sd-daemon.h>

#define ALIVE_MS 1000

/* Without FDPOLL=0, systemd drops a stored socket at its first error, and any ICMP message can
 * cause such an error. */
#define STORE(name) "FDSTORE=1\nFDPOLL=0\nFDNAME=" name
#define FORGET(name) "FDSTOREREMOVE=1\nFDNAME=" name

/* sd_notify blocks if the service manager has hung and its queue is full. So while the daemon
 * serves, messages are sent from the thread pool. Only the pool's thread may touch the report while
 * work.data is set. */
static struct report {
    uv_work_t work;
    bool stopping, stores;
    size_t fd_count;
    int fds[ND_SOCKETS_MAX];
} report;

static void take_sockets(struct nd_sockets *sockets)
{
    report.stores = sockets->changed;
    sockets->changed = false;
    for (report.fd_count = 0; report.stores && report.fd_count < sockets->count;
         report.fd_count++) {
        report.fds[report.fd_count] = fcntl(sockets->all[report.fd_count].fd, F_DUPFD_CLOEXEC, 0);
        sockets->changed |= report.fds[report.fd_count] < 0;
    }
}

static void store_sockets(void)
{
    if (report.stores)
        sd_notify(false, FORGET("listener"));
    for (size_t i = 0; i < report.fd_count; i++) {
        sd_pid_notify_with_fds(0, false, STORE("listener"), &report.fds[i], 1);
        close(report.fds[i]);
    }
}

void nd_service_inherit(struct nd_sockets *sockets, struct nd_listen *listener,
                        const struct nd_config *config)
{
    int count = sd_listen_fds(false);
    if (count <= 0)
        return;

    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++) {
        if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, false) > 0)
            nd_listen_adopt(listener, fd);
        else
            nd_sockets_inherit(sockets, fd);
    }
    sd_notify(false, FORGET("client"));
    sockets->changed = false;

    nd_sockets_prune(sockets, config);
    take_sockets(sockets);
    store_sockets();
    sd_notify_barrier(false, 1000000);
}

void nd_service_store_client(int fd)
{
    sd_pid_notify_with_fds(0, false, STORE("client"), &fd, 1);
}

void nd_service_ready(struct nd_sockets *sockets)
{
    take_sockets(sockets);
    store_sockets();
    sd_notify(false, "READY=1");
}

static void send_report(ND_UNUSED uv_work_t *work)
{
    store_sockets();
    sd_notify(false, report.stopping ? "STOPPING=1\nWATCHDOG=1" : "WATCHDOG=1");
}

static void on_reported(uv_work_t *work, ND_UNUSED int status)
{
    work->data = NULL;
}

void nd_service_beat(uv_loop_t *loop, struct nd_sockets *sockets, bool stopping)
{
    static uint64_t due_ms;
    bool is_news = sockets->changed || stopping != report.stopping;
    if (report.work.data || (!is_news && uv_now(loop) < due_ms))
        return;

    due_ms = uv_now(loop) + ALIVE_MS;
    take_sockets(sockets);
    report.stopping = stopping;
    report.work.data = loop;
    uv_queue_work(loop, &report.work, send_report, on_reported);
}
