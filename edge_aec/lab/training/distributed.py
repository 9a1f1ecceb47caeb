"""Runs the training loop on Lightning Fabric: on any device, in one process or many."""

import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from lightning_fabric import Fabric
from lightning_fabric.strategies.ddp import DDPStrategy
from threadpoolctl import threadpool_limits
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException

from edge_aec.errors import ConfigError
from edge_aec.lab.forking import before_fork
from edge_aec.lab.training.recipe import RunRecipe

_RENDEZVOUS_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK")


class _LocalDDP(DDPStrategy):
    """On one machine, processes meet in a file and talk over loopback, not over the network."""

    def __init__(self, rendezvous: Path | None) -> None:
        super().__init__(start_method="fork", forward_sync_buffers=False)  # the trainer does that
        self._rendezvous = rendezvous

    def setup_environment(self) -> None:
        if self._rendezvous:
            os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
            os.environ["NCCL_SOCKET_IFNAME"] = socket.if_indextoname(1)
            backend = torch.distributed.get_default_backend_for_device(self.root_device)
            torch.distributed.init_process_group(
                backend,
                self._rendezvous.as_uri(),
                rank=self.local_rank,
                world_size=self.num_processes,
            )
        super().setup_environment()


def check_hardware(run: RunRecipe) -> None:
    """Refuse a run that this machine cannot do, before any audio is prepared."""
    if run.device == "gpu" and (found := torch.cuda.device_count()) < run.processes:
        raise ConfigError(
            f"the recipe wants {run.processes} GPUs and PyTorch finds {found}; "
            "lower run.processes, or set run.device to cpu"
        )
    if run.machines > 1 and not all(name in os.environ for name in _RENDEZVOUS_VARIABLES):
        raise ConfigError(
            f"run.machines is {run.machines}; set {', '.join(_RENDEZVOUS_VARIABLES)} on each"
        )


def uses_bfloat16(run: RunRecipe) -> bool:
    """Choose bfloat16 by default only where the processor has it: emulating it is slow."""
    if run.precision != "auto":
        return run.precision == "bfloat16"
    if run.device == "gpu":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("amx_bf16", "avx512_bf16", "bf16"))


def launch(loop: Callable[[Fabric], None], run: RunRecipe) -> None:
    def start(fabric: Fabric) -> None:
        share = max(1, (os.cpu_count() or 1) // run.processes)
        torch.set_num_threads(min(torch.get_num_threads(), share))
        threadpool_limits(1, "blas")  # NumPy's pool would spin against torch's
        torch.set_flush_denormal(True)  # tiny probabilities are slow to multiply
        try:
            loop(fabric)
        finally:
            torch.set_flush_denormal(False)

    with tempfile.TemporaryDirectory() as folder:
        rendezvous = Path(folder, "rendezvous") if run.machines == 1 else None
        fabric = Fabric(
            accelerator="cuda" if run.device == "gpu" else "cpu",
            strategy=_LocalDDP(rendezvous) if run.processes * run.machines > 1 else "auto",
            devices=run.processes,
            num_nodes=run.machines,
        )
        try:
            before_fork()  # of processes here, or of their workers
            fabric.launch(start)
        except ProcessExitedException as error:
            raise ConfigError(f"{error}; run the same command again to resume") from error
        except ProcessRaisedException as error:
            kind, _, cause = str(error).splitlines()[-1].partition(": ")
            if kind.startswith(("edge_aec.", "OSError")):
                raise ConfigError(cause) from error
            raise
