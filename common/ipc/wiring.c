#include "common/ipc/wiring.h"

#include <sys/socket.h>

struct envelope {
    struct msghdr message;
    struct iovec payload;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void envelope_init(struct envelope *envelope)
{
    *envelope = (struct envelope){
        .message = {.msg_iov = &envelope->payload,
                    .msg_iovlen = 1,
                    .msg_control = envelope->control,
                    .msg_controllen = sizeof envelope->control},
        .payload = {&envelope->byte, 1},
    };
}

bool wiring_send(int wiring, int fd, enum role peer)
{
    struct envelope envelope;
    struct cmsghdr *header = (struct cmsghdr *)envelope.control;

    envelope_init(&envelope);
    envelope.byte = (char)peer;
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(wiring, &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

int wiring_receive(int wiring, enum role *peer)
{
    struct envelope envelope;
    struct cmsghdr *header;
    int fd = -1;

    envelope_init(&envelope);
    if (recvmsg(wiring, &envelope.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1)
        return -1;
    *peer = (enum role)envelope.byte;
    header = CMSG_FIRSTHDR(&envelope.message);
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}
