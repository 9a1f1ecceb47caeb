"""Each loss against a value worked out by hand."""

from math import exp, log, sqrt

import numpy as np
import pytest
import torch

from edge_aec.benchmark import yamnet
from edge_aec.lab.nn.network import Network, Output
from edge_aec.lab.training import losses, mixup
from edge_aec.lab.training.batches import Batch
from edge_aec.lab.training.objective import Objective, TeacherOutput
from edge_aec.lab.training.recipe import Recipe, convert
from edge_aec.ontology import Node, Tree

DOG = Tree([Node("dog"), Node("bark", parent="dog"), Node("howl", parent="dog")])
PETS = Tree([*DOG.nodes, Node("cat"), Node("meow", parent="cat")])
ONE = Tree([Node("dog")])


def logs(values):
    return torch.tensor(values).log()


def bce(p, target):
    return -target * log(p) - (1 - target) * log(1 - p)


def near(value):
    return pytest.approx(value, rel=1e-4, abs=1e-5)


def test_tree_loss_leaves_out_the_unknown():
    target, known = torch.tensor([[1.0, 0, 1]]), torch.tensor([[1.0, 1, 0]])
    found = losses.masked_bce(logs([[0.8, 0.4, 0.1]]), target, known)
    assert found.item() == near(3 * (-log(0.8) - log(0.6)) / 2)


def test_path_likelihood_is_that_of_the_labelled_leaf():
    log_p = logs([[0.8, 0.6, 0.2, 0.2, 0.2], [0.5, 0.25, 0.25, 0.5, 0.5], [0.9] * 5])
    found = losses.path_likelihood(log_p, torch.tensor([1, 4, -1]))
    assert found.item() == near((-log(0.8 * 0.75) - log(0.5 * 1)) / 2)
    assert losses.path_likelihood(log_p, torch.tensor([-1] * 3)).item() == 0


def test_path_consistency_follows_the_likeliest_leaf_of_the_clean_view():
    changed = logs([[0.5, 0.1, 0.4, 0.5, 0.5]])  # gates: dog 0.5; bark 0.2, howl 0.8
    barks = logs([[0.8, 0.6, 0.2, 0.2, 0.2]])  # gates: dog 0.8; bark 0.75, howl 0.25
    at_root, at_dog = -log(0.5), -0.75 * log(0.2) - 0.25 * log(0.8)
    assert losses.PathConsistency(PETS)(changed, barks).item() == near((at_root + at_dog) / 2)
    # Dog is likelier than cat, but meow is the likeliest leaf, and its parent has no choice.
    meows = logs([[0.6, 0.3, 0.3, 0.4, 0.4]])
    assert losses.PathConsistency(PETS)(barks, meows).item() == near(bce(0.8, 0.6))


def test_tree_consistency_weighs_a_gate_by_how_far_the_teacher_reaches_it():
    student, teacher = logs([[0.5, 0.25, 0.1]]), logs([[0.8, 0.6, 0.2]])
    found = losses.tree_consistency(student, teacher, losses.parent_matrix(DOG))
    assert found.item() == near(bce(0.5, 0.8) + 0.8 * (bce(0.5, 0.75) + bce(0.2, 0.25)))


def test_apc_forecasts_the_next_step():
    features = torch.tensor([[[9.0], [9], [1], [2], [3], [4]]])  # three steps of two frames
    forecast = torch.tensor([[[1.0, 3], [5, 4], [100, 100]]])
    assert losses.apc_loss(forecast, features).item() == near((0 + 1 + 2 + 0) / 4)


def test_simclr_picks_the_twin_among_three():
    first, second = torch.tensor([[2.0, 0], [0, 1]]), torch.tensor([[1.0, 0], [0, -3]])
    # Cosines with the twin: 1 for the first pair and -1 for the second. All others are 0.
    wanted = (-log(exp(2) / (exp(2) + 2)) - log(exp(-2) / (exp(-2) + 2))) / 2
    assert losses.nt_xent_loss(first, second, 0.5).item() == near(wanted)


def test_distillation_of_classes_and_embedding():
    predicted, teacher = torch.zeros(2, 1, yamnet.CLASSES + yamnet.EMBEDDING)
    predicted[0, 0], teacher[0, 0] = 6, 0.3
    predicted[0, yamnet.CLASSES] = 1
    teacher[0, yamnet.CLASSES :][:2] = torch.tensor([0.25, 1])
    classes, embedding = losses.distillation(predicted, teacher)
    assert classes.item() == near(log(2) + 520 * log(1 + exp(-6)))
    assert embedding.item() == near(1 - 0.5 / sqrt(1.25))


class Fixed(Network):
    """Of one row and 12 frames: the fine branch says 0.2 and then 0.6, the coarse one 0.3."""

    step_frames, embedding_size, state_shapes = 2, 1, ()

    def forward(self, features, state):
        fine, coarse = logs([[[0.2]] * 6 + [[0.6]] * 6]), logs([[[0.3]] * 6])
        return Output(fine, coarse, torch.zeros(1, 6, 1), ())


FINE_TAG = (0.2**2 + 0.6**2) / (0.2 + 0.6)
TEACHER = TeacherOutput(logs([[[0.9]] * 12]), logs([[[0.4]] * 6]), logs([[0.7]]))


def batch(**parts):
    frames, tags = torch.zeros(1, 12, 1), torch.zeros(1, 1)
    blank = Batch(
        torch.zeros(1, 96, 1), None, frames, frames, tags, tags, torch.zeros(0), *[None] * 4
    )
    return blank._replace(**parts)


def terms(loss, given, teacher=None, anchor=None, ramp=1.0, **tables):
    weights = {"fine": 0, "coarse": 0, "consistency": 0} | loss
    recipe = convert({"loss": weights, **tables}, Recipe, "")
    found, _ = Objective(Fixed(ONE), ONE, recipe, False)(given, (), teacher, anchor, ramp)
    return {name: value.item() for name, value in found.items()}


def test_fine_targets_come_one_frame_late_and_coarse_ones_cover_the_window():
    target = torch.zeros(1, 12, 1)
    target[0, 5] = 1
    found = terms({"fine": 2, "coarse": 1}, batch(target=target, loss_mask=torch.ones(1, 12, 1)))
    assert found["fine"] == near(2 * (5 * bce(0.2, 0) + bce(0.6, 1) + 5 * bce(0.6, 0)) / 11)
    assert found["coarse"] == near(bce(0.3, 1))


def test_weak_labels_train_the_pooled_output_of_both_branches():
    found = terms({"tags": 1}, batch(tags=torch.ones(1, 1), tags_mask=torch.ones(1, 1)))
    assert found == {"tags": near((bce(FINE_TAG, 1) + bce(0.3, 1)) / 2)}


def test_fine_tags_learn_from_the_teachers_coarse_tags():
    sed = (bce(0.2, 0.9) + bce(0.6, 0.9)) / 2
    clips = terms({"consistency": 1}, batch(), TEACHER, ramp=0.5, clips={})
    assert clips["consistency"] == near(0.5 * (sed + bce(FINE_TAG, 0.7) + bce(0.3, 0.7)) / 3)
    scenes = terms({"consistency": 1}, batch(), TEACHER)
    assert scenes["consistency"] == near((sed + bce(0.6, 0.4) + bce(0.3, 0.4)) / 3)


def test_the_anchor_holds_only_what_has_no_label():
    known = torch.zeros(1, 12, 1)
    known[0, :5] = 1  # these answer to outputs 1 to 5
    fine = (bce(0.2, 0.9) + 6 * bce(0.6, 0.9)) / 12
    found = terms({"anchor": 1, "tags": 1}, batch(loss_mask=known), anchor=TEACHER)
    assert found["anchor"] == near((fine + bce(0.3, 0.4)) / 2)


def test_mixup_gives_an_unlabelled_row_the_teachers_labels():
    tags, known = mixup.pseudo_label(
        torch.tensor([[1.0, 0], [0, 0]]),
        torch.tensor([[1.0, 0], [0, 0]]),
        torch.tensor([[0.5, 0.5], [0.2, 0.6]]),
        trust=0.5,
    )
    features, frames = torch.tensor([[[4.0]], [[8]]]), torch.zeros(2, 1, 2)
    pairs = {"partner": torch.tensor([1, 0]), "share": torch.tensor([0.75, 0.5])}
    labels = {"tags": tags, "tags_mask": known, "target": frames, "loss_mask": frames}
    mixed = mixup.mixup_batch(
        batch(features=features, distillation=torch.zeros(0), **labels, **pairs)
    )
    assert mixed.features.flatten().tolist() == [5, 6]
    np.testing.assert_allclose(mixed.tags, [[0.8, 0.15], [0.6, 0.3]], atol=1e-6)
    assert mixed.tags_mask.tolist() == [[0.5, 0], [0.5, 0]]
