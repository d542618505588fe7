"""A tour of neardns that needs no network and changes nothing on this machine."""

import rig

DELAY_S = 0.04


def say(text: str) -> None:
    print(f"\n# {text}")


def show_dig(name: str) -> None:
    print(f"$ dig {name}")
    for line in rig.dig("+noall", "+answer", "+stats", name).splitlines():
        if "Query time" in line or line and not line.startswith(";"):
            print(line)


def show_getaddrinfo(name: str, upstream: rig.Upstream) -> None:
    before = len(upstream.asked())
    addresses = " ".join(sorted(rig.getaddrinfo(name)))
    print(f'getaddrinfo("{name}") = {addresses}: {len(upstream.asked()) - before} upstream queries')


def tour(daemon: rig.Daemon, upstream: rig.Upstream) -> None:
    print(f"# In a private network, neardnsd serves 127.0.0.1:53. Its upstream takes "
          f"{DELAY_S * 1000:.0f} ms.")

    say("A miss waits for the upstream.")
    show_dig("db.example.test")
    say("A hit does not.")
    show_dig("db.example.test")

    say("In a Kubernetes pod, glibc tries three search suffixes first, each for A and AAAA.")
    rig.use_pod_resolv_conf()
    show_getaddrinfo("api.example.test", upstream)
    say("The second time, all eight answers come from the cache, the six denials too.")
    show_getaddrinfo("api.example.test", upstream)

    print("\n$ neardnsctl stats")
    print(daemon.ctl("stats").stdout, end="")


def main() -> None:
    with rig.sandbox(), rig.Upstream() as upstream:
        upstream.add("db.example.test. 60 A 192.0.2.7",
                     "api.example.test. 60 A 192.0.2.8",
                     "api.example.test. 60 AAAA 2001:db8::8")
        upstream.fault(delay_s=DELAY_S)
        with rig.Daemon("--upstream", upstream.endpoint) as daemon:
            tour(daemon, upstream)


if __name__ == "__main__":
    main()
