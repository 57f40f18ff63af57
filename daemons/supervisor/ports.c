#include "daemons/supervisor/ports.h"

#include "common/config/values.h"
#include "common/http/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static const char *const settings[] = {[PORT_INBOX] = "listen", [PORT_ADMIN] = "admin_listen"};

static int inherited_end; /* one past the last descriptor from systemd */

static const char *address_of(const struct config *config, enum port port)
{
    return port == PORT_INBOX ? config->inbox.listen : config->service.admin_listen;
}

static uint16_t number_of(const char *address)
{
    g_autofree char *host = nullptr;
    uint16_t number = 0;

    value_split_address(address, &host, &number);
    return number;
}

/* Only the number counts: a socket unit has ways to name a host that the config has not. */
static bool serves(int fd, const char *address)
{
    return address && sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, 1, number_of(address)) > 0;
}

static int find_inherited(const char *address)
{
    for (int fd = SD_LISTEN_FDS_START; fd < inherited_end; fd++) {
        if (serves(fd, address))
            return fd;
    }
    return -1;
}

/* Callers of a socket that nobody accepts on would wait for ever. */
static bool check_inherited(const struct config *config, GError **error)
{
    for (int fd = SD_LISTEN_FDS_START; fd < inherited_end; fd++) {
        if (fd != find_inherited(address_of(config, PORT_INBOX)) &&
            fd != find_inherited(address_of(config, PORT_ADMIN)))
            return fail(error, "systemd has passed a socket that the config does not name: give "
                               "the socket unit one ListenStream= for the port of listen, and at "
                               "most one more for that of admin_listen");
    }
    return true;
}

static bool share(int fd, int *copy, GError **error)
{
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *copy >= 0 || fail(error, "cannot keep a listening socket: %s", g_strerror(errno));
}

static bool open_port(struct ports *ports, enum port port, const char *address,
                      const struct ports *current, GError **error)
{
    const char *bound = current ? current->addresses[port] : nullptr;
    int inherited = find_inherited(address), *fd = &ports->fds[port];

    if (!address)
        return true;
    ports->addresses[port] = g_strdup(address);
    if (!bound || number_of(address) != number_of(bound))
        return inherited >= 0 ? share(inherited, fd, error)
                              : listener_open(address, settings[port], fd, error);
    /* Another host on the same number may overlap with the socket that is still in use. */
    if (inherited < 0 && !same(address, bound) &&
        listener_open(address, settings[port], fd, nullptr))
        return true;
    replace_text(&ports->addresses[port], bound);
    return share(current->fds[port], fd, error);
}

struct ports *ports_open(const struct config *config, const struct ports *current, GError **error)
{
    struct ports *ports = g_new(struct ports, 1);
    bool good = check_inherited(config, error);

    *ports = (struct ports){{-1, -1}};
    for (enum port port = 0; port < PORT_COUNT; port++)
        good = good && open_port(ports, port, address_of(config, port), current, error);
    if (good)
        return ports;
    ports_free(ports);
    return nullptr;
}

void ports_free(struct ports *ports)
{
    for (enum port port = 0; port < PORT_COUNT; port++) {
        if (ports->fds[port] >= 0)
            close(ports->fds[port]);
        g_free(ports->addresses[port]);
    }
    g_free(ports);
}

void ports_list_outdated(const struct ports *ports, const struct config *config, GPtrArray *names)
{
    for (enum port port = 0; port < PORT_COUNT; port++) {
        if (!same(ports->addresses[port], address_of(config, port)))
            g_ptr_array_add(names, (char *)settings[port]);
    }
}

void ports_init(void)
{
    inherited_end = SD_LISTEN_FDS_START + sd_listen_fds(true);
    for (int fd = SD_LISTEN_FDS_START; fd < inherited_end; fd++) {
        evutil_make_socket_nonblocking(fd);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
}
