#include "daemon/privileges.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/restart/disk.h"
#include "util/log.h"

/* The user and group ID to use if the default user does not exist. It lies in a range that neither
 * Debian nor systemd hands out. The user nobody would not do: any other service that runs as nobody
 * could then stop the daemon, or forge answers by rewriting its state directory. */
#define SPARE_ID 65523
#define SPARE_NAME "65523"

/* Drops every capability that is not in the mask `wanted`. */
static int keep_capabilities(uint32_t wanted)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3], kept[ND_LEN(held)] = { 0 };
    if (syscall(SYS_capget, &header, held) < 0)
        return -errno;

    kept[0].permitted = kept[0].effective = held[0].permitted & wanted;
    return syscall(SYS_capset, &header, kept) < 0 ? -errno : 0;
}

/* Makes the user the owner of the state directory, but only if the directory holds nothing except
 * the daemon's own files. A fresh volume, which has only lost+found, also qualifies. */
static void give_state_dir(const struct nd_config *config, const struct passwd *user)
{
    const char *path = config->state_dir;
    mkdir(path, 0700);
    DIR *dir = opendir(path);
    if (!dir)
        return;

    const char *slash = strrchr(config->control_path, '/');
    const char *socket_name = slash ? slash + 1 : config->control_path;
    bool is_ours = true;
    for (const struct dirent *entry; is_ours && (entry = readdir(dir));)
        is_ours = nd_disk_owns_file(entry->d_name) || strcmp(entry->d_name, "lost+found") == 0 ||
                  strcmp(entry->d_name, socket_name) == 0;
    if (is_ours && fchown(dirfd(dir), user->pw_uid, user->pw_gid) < 0 && errno != EINVAL)
        nd_log("cannot give %s to user %s: %s", path, user->pw_name, strerror(errno));
    closedir(dir);
}

/* Failing to switch to the default user is not fatal. In a container, root may be the only user, or
 * may lack the right to change its user. */
static int cannot_become(const struct nd_config *config, const char *name, const char *why)
{
    nd_log("cannot become user %s: %s%s", name, why,
           config->user_is_default ? "; staying root, without its capabilities" : "");
    return config->user_is_default ? 0 : -EPERM;
}

static int become(const struct nd_config *config, const struct nd_user *user)
{
    /* The kernel clears the parent-death signal when the user changes, so it is set again below. */
    int parent_death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &parent_death_signal);

    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgid(user->gid) < 0 || setuid(user->uid) < 0)
        return cannot_become(config, user->name, strerror(errno));
    prctl(PR_SET_PDEATHSIG, parent_death_signal);
    return 0;
}

/* Returns NULL if an account or a group has the ID after all. */
static const struct passwd *spare_user(void)
{
    static char name[] = SPARE_NAME;
    static const struct passwd spare = { .pw_name = name, .pw_uid = SPARE_ID, .pw_gid = SPARE_ID };
    return getpwuid(SPARE_ID) || getgrgid(SPARE_ID) ? NULL : &spare;
}

int nd_privileges_prepare(const struct nd_config *config, bool has_control, struct nd_user *out)
{
    if (geteuid() != 0)
        return 0;

    const char *name = config->user;
    const struct passwd *user = getpwnam(name);
    bool is_spare = !user && config->user_is_default;
    if (is_spare && (user = spare_user()))
        name = SPARE_NAME;
    if (!user)
        return cannot_become(config, name, "there is no such user");
    if (user->pw_uid == 0)
        return 0;

    if (config->state_dir && setgroups(0, NULL) == 0)
        give_state_dir(config, user);

    /* Root stays the socket's owner, because in a container it may lack CAP_DAC_OVERRIDE. */
    if (has_control && !is_spare && lchown(config->control_path, -1, user->pw_gid) < 0 &&
        errno != EINVAL)
        nd_log("cannot give %s to the group of user %s: %s", config->control_path, name,
               strerror(errno));

    if (initgroups(user->pw_name, user->pw_gid) < 0)
        return cannot_become(config, name, strerror(errno));
    *out = (struct nd_user){ name, user->pw_uid, user->pw_gid };
    return 0;
}

/* Returns a path that the daemon's user cannot read, or NULL. access() considers only the user, and
 * ignores the capabilities that the process still holds. */
static const char *find_unreadable(const struct nd_config *config)
{
    for (size_t i = 0; i < config->file_count; i++)
        if (access(config->files[i], R_OK) < 0 && errno == EACCES)
            return config->files[i];
    bool hidden = config->state_dir && access(config->state_dir, F_OK) < 0 && errno == EACCES;
    return hidden ? config->state_dir : NULL;
}

static bool uses_a_low_port(const struct nd_config *config)
{
    bool low =
        config->http.sa.sa_family != AF_UNSPEC && nd_addr_port(&config->http) < IPPORT_RESERVED;
    for (size_t i = 0; i < config->listen_count; i++)
        low |= nd_addr_port(&config->listen[i]) < IPPORT_RESERVED;
    return low;
}

int nd_privileges_drop(const struct nd_config *config, const struct nd_user *user)
{
    bool was_root = geteuid() == 0;
    int ret = user->uid ? become(config, user) : 0;
    if (ret < 0)
        return ret;

    /* Keep what a reload needs: it may bind another low port, and it must read the settings
     * files. */
    uint32_t wanted = uses_a_low_port(config) ? CAP_TO_MASK(CAP_NET_BIND_SERVICE) : 0;
    const char *unreadable = was_root ? find_unreadable(config) : NULL;
    if (unreadable) {
        nd_log("keeping CAP_DAC_READ_SEARCH, because the daemon's user may not read %s",
               unreadable);
        wanted |= CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    }

    ret = keep_capabilities(wanted);
    if (ret == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        ret = -errno;
    if (ret < 0)
        nd_log("cannot give up privileges: %s", strerror(-ret));
    return ret;
}
