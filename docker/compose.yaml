# An application whose lookups go through neardns.
#
#   docker compose -f docker/compose.yaml run --rm app
services:
  neardns:
    image: neardns
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [--state-dir, /var/lib/neardns]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    sysctls: {net.ipv4.ip_unprivileged_port_start: 53}
    mem_limit: 128m
    tmpfs: ["/run/neardns:uid=10053,gid=10053"]
    volumes: ["cache:/var/lib/neardns"]
    networks:
      default: {ipv4_address: 172.30.53.2}

  app:
    image: debian:12-slim
    command: [getent, hosts, example.com]
    dns: 172.30.53.2
    depends_on:
      neardns: {condition: service_healthy}

networks:
  default:
    ipam:
      # The application's "dns" setting takes an address and not a name. So neardns has a fixed
      # address, outside the ip_range from which Docker assigns addresses.
      config: [{subnet: 172.30.53.0/24, gateway: 172.30.53.1, ip_range: 172.30.53.128/25}]

volumes:
  cache:
