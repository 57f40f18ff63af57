/*
 * Messages over a Unix stream socket, each behind a four-byte length. Both ends begin with their
 * frame version. What is sent during one turn of the loop leaves in one write.
 */
#pragma once

#include "common/ipc/messages.h"

struct channel;

struct channel_handlers {
    /* A message without a handler closes the channel. The strings last until the handler returns.
     */
    void (*on[MESSAGE_TYPES])(void *arg, const union message *message);

    /* The channel is already freed. `problem` is NULL when the other end simply went away. */
    void (*closed)(void *arg, const char *problem);
};

/* Takes over the descriptor. */
struct channel *channel_new(int fd, const struct channel_handlers *handlers, void *arg);

/* Not from the channel's own handlers. */
void channel_free(struct channel *channel);

/* Does nothing on a NULL channel, so that senders need not care whether the peer is there. */
void channel_send(struct channel *channel, enum message_type type, const void *body);

/* Likewise, but it may wait a few milliseconds for company: waking the peer costs more than a
 * frame. */
void channel_send_lazily(struct channel *channel, enum message_type type, const void *body);

/* Writes what the socket takes now, before something that this process may not survive. */
void channel_flush(struct channel *channel);

/* Handles what a peer that has ended left in the socket, then closes. */
void channel_finish(struct channel *channel);
