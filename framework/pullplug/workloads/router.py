"""A router of the user's, such as HAProxy, between an application and a cluster."""

from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path

from pullplug.errors import PullplugError
from pullplug.nodes.boot import describe_exit
from pullplug.proxy.address import fill_in
from pullplug.proxy.proxy import Proxy
from pullplug.runtimes.ports import LOOPBACK, reserve_port
from pullplug.workloads.app_process import AppProcess
from pullplug.workloads.program import check_command


class RouterProcess:
    def __init__(
        self, proxy: Proxy, words: Sequence[str], config: str, scratch: Path, reach: Sequence[str]
    ) -> None:
        check_command(words)
        recorder, self._deadlines = proxy.nodes[0].recorder, proxy.nodes[0].deadlines
        self.words, name = words, recorder.new_name("router")
        self._claim = reserve_port()
        self.address = proxy.address_at(self._claim.getsockname()[1])
        # It may hold the password, so it is not kept with the result.
        path = scratch / f"{name}.conf"
        places = proxy.address.places() | {
            "router_port": str(self.address.port),
            "config": str(path),
        }
        path.write_text(fill_in([config], places)[0], encoding="utf-8")
        argv, log = fill_in(list(map(str, words)), places), recorder.folder / f"{name}.log"
        env = proxy.address.environment()
        self._process = AppProcess(
            argv, env, Path.cwd(), log, lambda line: None, proxy.nodes[0], reach
        )
        self.refused = self._process.keeper.refused

    def wait_until_listening(self) -> None:
        def listens() -> bool:
            self.check()
            return (LOOPBACK, self.address.port) in self._process.listening_on()

        self._deadlines.until(listens, f"{self.words[0]} to listen on {{host}}:{{router_port}}")

    def check(self) -> None:
        if (status := self._process.status()) is not None:
            said = " | ".join(self._process.last_lines(3))
            raise PullplugError(f"The router {self.words[0]} {describe_exit(status)}: {said}")
        if open_to_all := [
            ip for ip, _ in self._process.listening_on() if not ip_address(ip).is_loopback
        ]:
            self.close()
            raise PullplugError(
                f"The router {self.words[0]} listened on {open_to_all[0]}, and was ended. Have it "
                "listen on {host} alone."
            )

    def close(self) -> None:
        self._process.close()
        self._claim.close()
