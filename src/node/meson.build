node_sources = files(
  'addresses.c', 'bounce.c', 'firewall_legacy.c', 'firewall_nft.c', 'instance.c', 'ipvs.c',
  'lease.c', 'leave.c', 'main.c', 'netlink.c', 'nft.c', 'nodelocal.c', 'probe.c', 'ready.c',
  'routes.c', 'shared.c', 'sockets.c', 'sources.c', 'web.c',
  'doctor/doctor.c', 'doctor/survey.c', 'doctor/traffic.c',
  'naming/namer.c', 'naming/roster.c',
)
node_deps = [wire, http, pods, dl, mnl, nftables, nftnl]
