/* A listener in a private network, a stand-in for the resolver, and real clients. */
#pragma once

#include "listen/internal.h"
#include "loop.h"

#define HOME "127.0.0.1"

/* A message's first byte tells the stand-in resolver what to do. Any other message is echoed. */
enum {
    HOLD = 'h',
    IGNORE = 'i',
    LARGE = 'l',  /* reply with the largest message */
    LENGTH = 'n', /* reply with the query's length */
};

extern uv_loop_t loop;
extern struct nd_stats stats;
extern struct nd_listen *listener;
extern struct nd_client held[2 * ND_TCP_MAX_IN_FLIGHT];
extern size_t held_count, query_count;
extern uint8_t large[ND_MESSAGE_MAX];

/* Adds a case whose tests each start with a listener on HOME that allows every client. */
TCase *listener_case(Suite *suite);

void reply(const struct nd_client *client, const char *text);
union nd_addr address(const char *text);
void allow(const char *first, const char *second);
void serve(const char *text);
void stop_serving(const char *text);
void add_ipv6_address(const char *text);

/* A connected UDP socket takes replies only from the address that it asked. */
int dial_from(const char *source, const char *server, int type);

int dial(int type);
void put(int fd, const void *bytes, size_t len);
void get(int fd, void *bytes, size_t len);
void put_datagram(int fd, const char *text);
void expect_datagram(int fd, const char *want);

/* Sends `count` framed copies of the text in one write. */
void put_frames(int fd, const char *text, size_t count);

size_t get_frame(int fd, void *msg);
void expect_frame(int fd, const char *want);
void expect_served(int fd);
bool is_silent(int fd);
void expect_closed(int fd);
