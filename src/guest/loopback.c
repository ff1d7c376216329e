#include "guest/loopback.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "core/fd.h"
#include "guest/netlink.h"

#define LOOPBACK_INDEX 1 /* in every namespace */

/* From <linux/rtnetlink.h> and <linux/if_addr.h>, which musl-gcc does not see. */
enum {
    RTM_NEWADDR = 20,
    RTM_NEWROUTE = 24,
    IFA_LOCAL = 2,
    RTA_OIF = 4,
    RTA_PREFSRC = 7,
    RT_TABLE_MAIN = 254,
    RTPROT_STATIC = 4,
    RT_SCOPE_LINK = 253,
    RT_SCOPE_HOST = 254,
    RTN_UNICAST = 1,
};

struct address_header {
    uint8_t family, prefix_bits, flags, scope;
    uint32_t device;
};

struct route_header {
    uint8_t family, destination_bits, source_bits, service, table, protocol, scope, type;
    uint32_t flags;
};

bool loopback_is_alone(void) {
    SCOPED(fd) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq addresses[2];
    struct ifconf list = {.ifc_len = sizeof addresses, .ifc_req = addresses};

    return ioctl(fd, SIOCGIFCONF, &list) == 0 && list.ifc_len == sizeof *addresses &&
           strcmp(addresses->ifr_name, "lo") == 0;
}

bool loopback_add_address(uint32_t address) {
    SCOPED(buf) struct buf request = NETLINK_INIT;
    struct address_header header = {AF_INET, 32, .scope = RT_SCOPE_HOST, .device = LOOPBACK_INDEX};

    size_t mark = netlink_begin(&request, RTM_NEWADDR, NETLINK_CREATE | NETLINK_ACKNOWLEDGE,
                                NETLINK_VALUE(header));
    netlink_add_big_endian(&request, IFA_LOCAL, address);
    netlink_end(&request, mark);
    return netlink_send(NETLINK_ROUTE, &request);
}

bool loopback_route_everything(void) {
    SCOPED(buf) struct buf request = NETLINK_INIT;
    struct route_header header = {AF_INET, .table = RT_TABLE_MAIN, .protocol = RTPROT_STATIC,
                                  .scope = RT_SCOPE_LINK, .type = RTN_UNICAST};

    size_t mark = netlink_begin(&request, RTM_NEWROUTE, NETLINK_CREATE | NETLINK_ACKNOWLEDGE,
                                NETLINK_VALUE(header));
    netlink_add(&request, RTA_OIF, NETLINK_VALUE((uint32_t){LOOPBACK_INDEX}));
    netlink_add_big_endian(&request, RTA_PREFSRC, INADDR_LOOPBACK);
    netlink_end(&request, mark);
    return netlink_send(NETLINK_ROUTE, &request);
}
