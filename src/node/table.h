/* The names of neardns-node's nftables tables. Every name begins with ND_TABLE. */
#pragma once

#define ND_TABLE "neardns"
#define ND_INSTANCE_TABLE_PREFIX ND_TABLE "_"
