#include "daemon/restart/service.h"

#include <systemd/sd-daemon.h>

/* By default systemd would drop a socket on its first error, and any ICMP message makes one. */
#define STORE(name) "FDSTORE=1\nFDPOLL=0\nFDNAME=" name
#define FORGET(name) "FDSTOREREMOVE=1\nFDNAME=" name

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
    nd_service_store(sockets);
    sd_notify_barrier(false, 1000000);
}

void nd_service_store(struct nd_sockets *sockets)
{
    if (!sockets->changed)
        return;
    sockets->changed = false;

    sd_notify(false, FORGET("listener"));
    for (size_t i = 0; i < sockets->count; i++)
        sd_pid_notify_with_fds(0, false, STORE("listener"), &sockets->all[i].fd, 1);
}

void nd_service_store_client(int fd)
{
    sd_pid_notify_with_fds(0, false, STORE("client"), &fd, 1);
}

void nd_service_ready(void)
{
    sd_notify(false, "READY=1");
}

static void send_alive(ND_UNUSED uv_work_t *work)
{
    sd_notify(false, "WATCHDOG=1");
}

static void on_alive_sent(uv_work_t *work, ND_UNUSED int status)
{
    work->data = NULL;
}

/* sd_notify blocks once a manager that has hung has a full queue. */
void nd_service_alive(uv_loop_t *loop)
{
    static uv_work_t work;
    if (work.data)
        return;
    work.data = loop;
    uv_queue_work(loop, &work, send_alive, on_alive_sent);
}

void nd_service_stopping(void)
{
    sd_notify(false, "STOPPING=1");
}
