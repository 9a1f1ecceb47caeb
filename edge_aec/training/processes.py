"""Runs the training loop in one process or several, on Lightning Fabric."""

import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from lightning_fabric import Fabric
from lightning_fabric.strategies.ddp import DDPStrategy
from threadpoolctl import threadpool_limits


class _OnThisMachine(DDPStrategy):
    """Processes meet in a file and talk over loopback; by default they listen to the network."""

    def __init__(self, meeting: Path) -> None:
        super().__init__(start_method="fork")
        self._meeting = meeting

    def setup_environment(self) -> None:
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
        torch.distributed.init_process_group(
            "gloo", self._meeting.as_uri(), rank=self.local_rank, world_size=self.num_processes
        )
        super().setup_environment()


def launch(loop: Callable[[Fabric], None], processes: int) -> None:
    def run(fabric: Fabric) -> None:
        share = max(1, (os.cpu_count() or 1) // processes)
        torch.set_num_threads(min(torch.get_num_threads(), share))
        threadpool_limits(1, "blas")  # NumPy's pool would spin against torch's
        loop(fabric)

    with tempfile.TemporaryDirectory() as folder:
        strategy = _OnThisMachine(Path(folder, "meeting")) if processes > 1 else "auto"
        Fabric(accelerator="cpu", strategy=strategy, devices=processes).launch(run)
