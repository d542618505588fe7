/* Attaching the program to a device, or detaching it, blocks for some milliseconds, which adds up
 * to seconds on a node full of pods. So this thread has its own table of file descriptors. When the
 * daemon is killed, its sockets then close at once instead of after all the detaching, and the
 * closed sockets are how neardns-node notices that the daemon has gone. */
#include "kernel/devices.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/close_range.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "kernel/program.h"
#include "util/macro.h"

#define DEVICES_MAX 4096
#define DUMP_BYTES 32768 /* the most that netlink returns in one read */

struct devices {
    int program_fd;
    size_t count;
    struct {
        int index, link_fd;
    } at[DEVICES_MAX];
    char messages[DUMP_BYTES];
};

static bool is_veth(const struct nlattr *link_info)
{
    const struct nlattr *attr;
    mnl_attr_for_each_nested (attr, link_info)
        if (mnl_attr_get_type(attr) == IFLA_INFO_KIND)
            return strcmp(mnl_attr_get_str(attr), "veth") == 0;
    return false;
}

static bool leads_to_pod(const struct nlmsghdr *msg)
{
    bool veth = false, peer_is_elsewhere = false;
    const struct nlattr *attr;
    mnl_attr_for_each (attr, msg, sizeof(struct ifinfomsg)) {
        veth |= mnl_attr_get_type(attr) == IFLA_LINKINFO && is_veth(attr);
        peer_is_elsewhere |= mnl_attr_get_type(attr) == IFLA_LINK_NETNSID;
    }
    return veth && peer_is_elsewhere;
}

static void detach(struct devices *devices, size_t i)
{
    close(devices->at[i].link_fd);
    devices->at[i] = devices->at[--devices->count];
}

/* A failure is ignored, because the pod's queries are still answered after their bounce to
 * loopback. */
static void attach(struct devices *devices, int index)
{
    int fd = devices->count < DEVICES_MAX ? nd_program_link(devices->program_fd, index) : -ENOSPC;
    if (fd < 0)
        return;
    devices->at[devices->count].index = index;
    devices->at[devices->count++].link_fd = fd;
}

/* Handles one netlink message about a device. A bridge sends RTM_DELLINK with the family AF_BRIDGE
 * when a port leaves it, so only AF_UNSPEC means that the device has gone. */
static int on_link(const struct nlmsghdr *msg, void *ctx)
{
    struct devices *devices = ctx;
    const struct ifinfomsg *link = mnl_nlmsg_get_payload(msg);
    size_t i = 0;
    while (i < devices->count && devices->at[i].index != link->ifi_index)
        i++;

    if (link->ifi_family == AF_UNSPEC && msg->nlmsg_type == RTM_DELLINK && i < devices->count)
        detach(devices, i);
    else if (msg->nlmsg_type == RTM_NEWLINK && i == devices->count && leads_to_pod(msg))
        attach(devices, link->ifi_index);
    return MNL_CB_OK;
}

/* Lists the devices, and then follows their changes. Returns on an error, as when the socket
 * overflows and changes have been missed. */
static void watch(struct devices *devices, struct mnl_socket *socket)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
    } request = { .header = { sizeof(request), RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 } };

    ssize_t len = mnl_socket_bind(socket, RTMGRP_LINK, MNL_SOCKET_AUTOPID)
                      ?: mnl_socket_sendto(socket, &request, sizeof(request));
    while (len > 0) {
        len = mnl_socket_recvfrom(socket, devices->messages, sizeof(devices->messages));
        if (len > 0 && mnl_cb_run(devices->messages, len, 0, 0, on_link, devices) < 0)
            return;
    }
}

static void *follow(void *ctx)
{
    struct devices *devices = ctx;
    int fd = devices->program_fd;
    if (syscall(SYS_close_range, fd + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return NULL;
    syscall(SYS_close_range, STDERR_FILENO + 1, fd - 1, 0);

    for (struct mnl_socket *socket; (socket = mnl_socket_open(NETLINK_ROUTE)); sleep(1)) {
        watch(devices, socket);
        mnl_socket_close(socket);
        while (devices->count)
            detach(devices, 0);
    }
    return NULL;
}

/* The thread blocks all signals, because a signal handler would write to a descriptor that is not
 * in the thread's own table. */
int nd_devices_follow(int program_fd)
{
    static struct devices devices;
    devices.program_fd = program_fd;

    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, follow, &devices) ?: pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}
