/* The tags with which neardns-node's nftables rules and the kernel cache tell each other about a
 * packet. A tag is stored as the packet's priority. A pod cannot forge one, because the kernel
 * clears the priority when a packet moves between network namespaces. Two releases run side by side
 * during a rollout, so the numbers must not change. */
#pragma once

enum nd_tag {
    ND_TAG_LEASED = 0x6e640001, /* a pod's query to an address that neardns-node intercepts */
    ND_TAG_ON_TRIAL,            /* a query or reply that tests whether the firewall passes it */
    ND_TAG_BOUNCED,             /* a copy of a pod's query, on its way through loopback */
    ND_TAG_BOUNCE_TEST,         /* a second copy, which only tests that such copies arrive */
    ND_TAG_TURNED,              /* a copy that the kernel cache has rewritten into the reply */
    ND_TAG_MISSED,              /* an admitted pod's query, which the kernel cache cannot answer */
    ND_TAG_FOR_SERVICE,         /* neardns-node's own query, which is not to be intercepted */
};
