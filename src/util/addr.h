/* IPv4 and IPv6 socket addresses and address ranges: parsing, printing and comparing them. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

union nd_addr {
    struct sockaddr sa;
    struct sockaddr_in in;
    struct sockaddr_in6 in6;
};

struct nd_cidr {
    union nd_addr base;
    unsigned bits;
};

/* Returned by value, so that `nd_addr_text(a).s` can be an argument. */
struct nd_addr_text {
    char s[INET6_ADDRSTRLEN + IF_NAMESIZE + sizeof("[%]:65535")];
};

/* Reads 192.0.2.1, 192.0.2.1:53, 2001:db8::1, fe80::1%eth0 or [2001:db8::1]:53.
 * Returns 0, -EINVAL for a bad address, -ERANGE for a bad port, or -ENODEV for a bad scope. */
int nd_addr_parse(const char *text, uint16_t default_port, union nd_addr *out);

/* nd_addr_text prints the address with its port, and nd_addr_host_text prints it without. */
struct nd_addr_text nd_addr_text(const union nd_addr *addr);
struct nd_addr_text nd_addr_host_text(const union nd_addr *addr);

socklen_t nd_addr_size(const union nd_addr *addr);
uint16_t nd_addr_port(const union nd_addr *addr);

/* The 4 or 16 bytes of the address. */
const uint8_t *nd_addr_bytes(const union nd_addr *addr, size_t *len);

/* Makes an address from its 4 or 16 bytes. The port is 0. */
union nd_addr nd_addr_from_bytes(int family, const void *bytes);

/* These convert an address to and from 16 bytes, with IPv4 mapped into IPv6. The port and the scope
 * are lost. */
struct in6_addr nd_addr_mapped(const union nd_addr *addr);
union nd_addr nd_addr_unmapped(const void *bytes);

bool nd_addr_same_host(const union nd_addr *a, const union nd_addr *b);
bool nd_addr_equal(const union nd_addr *a, const union nd_addr *b);
bool nd_addr_is_wildcard(const union nd_addr *addr);

/* Whether the address is in 127.0.0.0/8, also when mapped into IPv6, or is ::1. */
bool nd_addr_is_loopback(const union nd_addr *addr);

/* Whether both addresses have the same family and port, and exactly one of them is the wildcard.
 * The kernel does not let two UDP sockets bind such a pair. */
bool nd_addr_overlaps(const union nd_addr *a, const union nd_addr *b);

/* Whether the address belongs to this host. This asks the kernel for the list of its addresses. */
bool nd_addr_is_local(const union nd_addr *addr);

/* The address from which this host would send to `to`. Returns 0 or a negative errno. */
int nd_addr_source_for(const union nd_addr *to, union nd_addr *out);

/* Reads 10.0.0.0/8, fd00::/8 or a single address. Returns 0, -EINVAL for a bad address, or
 * -ERANGE for a bad prefix length. */
int nd_cidr_parse(const char *text, struct nd_cidr *out);

bool nd_cidr_contains(const struct nd_cidr *cidr, const union nd_addr *addr);
