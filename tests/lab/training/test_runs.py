"""One trainer on any hardware: processes, machines, precision, and going on after a kill."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
import torch
from tensorboardX.proto.event_pb2 import Event

from edge_aec.features import FeatureSpec
from edge_aec.lab.nn.checkpoint import Checkpoint, ModelConfig
from edge_aec.lab.training.batches import Batch
from edge_aec.lab.training.recipe import read_recipe
from edge_aec.lab.training.run import train as train_here
from edge_aec.lab.training.trainer import Trainer
from edge_aec.ontology import Tree
from tests.helpers import ROOT, assert_one_line, running
from tests.projects import train

SHORT = ["run.steps=60", "run.checkpoint_every=10", "run.batch=4", "scenes.seconds=1.44"]
# The command, whose whole process group is killed as soon as it has saved its first checkpoint.
KILLED_AFTER_A_CHECKPOINT = """
import os, signal
from edge_aec.cli.main import main
from edge_aec.lab.nn.checkpoint import Checkpoint

save = Checkpoint.save

def save_and_die(*arguments):
    save(*arguments)
    os.killpg(0, signal.SIGKILL)

Checkpoint.save = save_and_die
main()
"""


def arguments(recipe, out, *changes):
    sets = [word for change in (*SHORT, *changes) for word in ("--set", change)]
    return ["train", recipe, "--data", "clips.csv", "--cache", "cache", "--out", out, *sets]


def finish(project, *words, **options):
    with running(*words, cwd=project, **options) as process:
        messages = process.communicate()[1]
    assert process.returncode == 0, messages
    assert all(line.startswith("edge-aec: ") for line in messages.splitlines()), messages
    return messages


def weights(run):
    return Checkpoint.load(run).network.state_dict()


def steps_logged(run):
    return [row.split(",")[0] for row in (run / "losses.csv").read_text().split()]


@pytest.fixture(scope="module")
def unbroken(project):
    for recipe in ("recipe.toml", "two.toml"):
        finish(project, *arguments(recipe, f"whole-{recipe}"))
    return lambda recipe: project / f"whole-{recipe}"


@pytest.mark.parametrize("recipe", ["recipe.toml", "two.toml"], ids=["1 process", "2 processes"])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(project, unbroken, recipe):
    out = project / f"killed-{recipe}"
    command = [sys.executable, "-c", KILLED_AFTER_A_CHECKPOINT, *map(str, arguments(recipe, out))]
    killed = subprocess.run(command, cwd=project, start_new_session=True, capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert Checkpoint.load(out).training["step"] == 10
    with (out / "losses.csv").open("a") as curves:  # as if it had got further before it died
        curves.write("" if curves.tell() else "step,seconds,fine,coarse,consistency\n")
        curves.write("59,1,1,1,1\n")
    # Batches that other processes mix are the same batches.
    assert "resuming after step 10" in finish(project, *arguments(recipe, out, "run.workers=1"))
    torch.testing.assert_close(weights(out), weights(unbroken(recipe)))
    assert steps_logged(out) == ["step", "50", "60"]


def test_two_machines_train_as_two_processes_do(project, unbroken):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    words = arguments("recipe.toml", "machines", "run.machines=2")
    with ExitStack() as stack:
        environments = (os.environ | place | {"NODE_RANK": x, "OMP_NUM_THREADS": "1"} for x in "01")
        both = [stack.enter_context(running(*words, cwd=project, env=x)) for x in environments]
        messages = [process.communicate()[1] for process in both]
    assert [process.returncode for process in both] == [0, 0], messages
    torch.testing.assert_close(weights(project / "machines"), weights(unbroken("two.toml")))
    with pytest.raises(AssertionError):
        torch.testing.assert_close(weights(project / "machines"), weights(unbroken("recipe.toml")))


def test_processes_can_leave_a_branch_without_a_loss(project):
    changes = "loss.coarse=0", "loss.consistency=0", "run.steps=3"
    finish(project, *arguments("two.toml", "one-branch", *changes))
    assert steps_logged(project / "one-branch") == ["step", "3"]


def test_bfloat16_stays_near_float32_and_curves_reach_tensorboard(project, tmp_path):
    losses = {}
    for precision in ("float32", "bfloat16"):
        changes = [*SHORT, f"run.precision={precision}", "run.tensorboard=true"]
        data, out = [project / "clips.csv"], tmp_path / precision
        train_here(project / "recipe.toml", data, out, changes=changes, max_steps=3)
        losses[precision] = float((out / "losses.csv").read_text().split()[1].split(",")[2])
    assert losses["bfloat16"] != losses["float32"]
    assert losses["bfloat16"] == pytest.approx(losses["float32"], rel=0.02)
    records, scalars = next(out.glob("tensorboard/events.*")).read_bytes(), {}
    while records:  # each is its length, a checksum, an event and another checksum
        end = 12 + int.from_bytes(records[:8], "little")
        event, records = Event.FromString(records[12:end]), records[end + 4 :]
        scalars |= {(x.tag, event.step): x.simple_value for x in event.summary.value}
    assert scalars["fine", 3] == pytest.approx(losses["bfloat16"])


@pytest.mark.parametrize(
    "name", ["home", "adapt", "desed", "tree_ontology/sdtca", "tree_ontology/simclr_apc"]
)
def test_no_tensor_of_a_step_is_left_on_the_cpu(name, tmp_path, monkeypatch):
    """The meta device refuses to mix with the CPU, as a GPU does. It has no autocast."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: ExitStack())
    recipe, tree = read_recipe(ROOT / f"recipes/{name}.toml", ["run.batch=4"]), Tree.load()
    description = ModelConfig(recipe.network, FeatureSpec(), tree.nodes, "", ())
    trainer = Trainer(recipe, description, name == "home", tmp_path)
    for module in filter(None, (trainer.objective, trainer.mean_teacher, trainer.reference_model)):
        module.to("meta")
    with torch.device("meta"):
        frames, tags, rows = (
            torch.zeros(4, 24, len(tree)),
            torch.zeros(4, len(tree)),
            torch.arange(4),
        )
        features, teacher = torch.zeros(4, 192, 64), torch.zeros(2, 3, 1545)
    views = features[: recipe.views]
    batch = Batch(
        features, views, frames, frames, tags, tags, teacher, rows, rows > 0, rows, rows / 4
    )
    carried = tuple(trainer.mean_teacher.initial_state(len(x)) for x in (features, views))
    terms, _ = trainer._score(trainer.objective, batch, carried)
    assert {term.device.type for term in terms.values()} == {"meta"}


def test_missing_hardware_is_one_line(project):
    assert_one_line(train(project, "x", "--set", "run.machines=2"), 2, "MASTER_ADDR")
    flags = "--set", "run.device=gpu", "--set", "run.processes=99"
    assert_one_line(train(project, "x", *flags), 2, "99 GPUs")


def test_a_failure_in_another_process_is_one_line(project):
    with running(*arguments("two.toml", "wild", "run.learning_rate=1e30"), cwd=project) as process:
        messages = process.communicate()[1]
    assert (process.returncode, "Traceback" in messages) == (2, False)
    assert messages.endswith("lower the learning rate\n")


def test_a_checkpoint_of_format_1_resumes(project, tmp_path):
    stored = ROOT / "tests/stored"
    shutil.copy(stored / "checkpoint-1.pt", tmp_path / "checkpoint.pt")
    (tmp_path / "clips.tsv").write_text(f"path\tlabels\n{project}/my_door0.wav\tknock")
    before = Checkpoint.load(tmp_path)
    train_here(stored / "recipe.toml", [tmp_path / "clips.tsv"], tmp_path)
    after = Checkpoint.load(tmp_path)
    assert (before.training["step"], after.training["step"]) == (2, 4)
    assert after.description == before.description
