"""Hosts on a bridge, each a network namespace. They are inside a user namespace, with no route out."""

from pathlib import Path

from systems.processes import Command, Daemons, run

SWITCH_ADDRESS = "10.70.0.254"


class Network:
    def __init__(self, daemons: Daemons, hosts: int) -> None:
        self.daemons = daemons
        self.switch = nsenter_prefix(self._hold_namespace("switch", ["unshare", "--map-root-user", "--net"]))
        shell(self.switch, f"ip link add switch type bridge && {bring_up('switch', SWITCH_ADDRESS)}")
        # Each host's address, and the command prefix that enters its namespace.
        self.hosts: dict[str, Command] = {}
        for number in range(1, hosts + 1):
            self._add_host(number)

    def throttle(self, megabits: int) -> None:
        """Limits every cable in both directions."""
        limit = f"root tbf rate {megabits}mbit burst 256k latency 20ms"
        for number, host in enumerate(self.hosts.values(), start=1):
            shell(self.switch, f"tc qdisc add dev cable{number} {limit}")
            shell(host, f"tc qdisc add dev eth0 {limit}")

    def _add_host(self, number: int) -> None:
        address = f"10.70.0.{number}"
        cable = f"cable{number}"
        pid = self._hold_namespace(f"host-{number}", [*self.switch, "unshare", "--net"])
        shell(self.switch, f"ip link add {cable} type veth peer name eth0 netns {pid}")
        shell(self.switch, f"ip link set {cable} master switch up")
        self.hosts[address] = nsenter_prefix(pid)
        shell(self.hosts[address], bring_up("eth0", address))

    def _hold_namespace(self, name: str, unshare: Command) -> int:
        """A namespace lasts as long as a process is in it. `cat` starts only once the new one has been made."""
        pid = self.daemons.start(name, ["cat"], prefix=unshare).pid
        self.daemons.wait_until(f"{name} has a network", lambda: Path(f"/proc/{pid}/comm").read_text() == "cat\n")
        return pid


def nsenter_prefix(pid: int) -> Command:
    return ["nsenter", "--user", "--net", "--preserve-credentials", f"--target={pid}"]


def bring_up(device: str, address: str) -> str:
    return f"ip link set lo up && ip address add {address}/24 dev {device} && ip link set {device} up"


def shell(prefix: Command, script: str) -> None:
    run([*prefix, "sh", "-c", f"PATH=$PATH:/usr/sbin:/sbin; {script}"])
