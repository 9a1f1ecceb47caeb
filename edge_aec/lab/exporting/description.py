"""What the model file of a checkpoint says about itself."""

import re

from msgspec.structs import replace

from edge_aec.decoding.rules import Rule
from edge_aec.errors import ConfigError
from edge_aec.lab.exporting.recipe import ExportRecipe
from edge_aec.lab.frames import DELAY_FRAMES
from edge_aec.lab.nn.checkpoint import Checkpoint
from edge_aec.model.model import Model
from edge_aec.model.spec import ModelSpec
from edge_aec.ontology import Tree


def describe(checkpoint: Checkpoint, recipe: ExportRecipe) -> ModelSpec:
    """Build the metadata of a checkpoint's model file.

    An adapted model keeps the bundled one's licence, and its rules where the recipe gives none.
    """
    network = checkpoint.network
    config = checkpoint.description
    if config.from_bundled:
        recipe = replace(recipe, licence=_inherited_licence(recipe.licence))
        if recipe.inherit_rules:
            recipe = _over_bundled(recipe, config.tree, checkpoint.training.get("taught", []))
    return ModelSpec(
        features=config.features,
        step_features=network.step_features,
        step_frames=network.step_frames,
        delay_frames=DELAY_FRAMES,
        state_shapes=tuple(tuple(tensor.shape) for tensor in network.initial_state(1)),
        embedding=network.embedding_size,
        nodes=config.nodes,
        rules=recipe.rules_for(config.tree),
        tree_credit=config.tree_credit,
        licence=recipe.licence,
        sources=tuple(sorted({*config.sources, *config.inherited})),
    )


def _over_bundled(recipe: ExportRecipe, tree: Tree, taught: list[str]) -> ExportRecipe:
    """Fill in the recipe from the bundled model's rules.

    Sounds that the bundled model lacks are on, and so are those that the run was taught.
    """
    bundled = Model.load()
    bundled_rules = dict(zip(bundled.tree.labels, bundled.spec.rules, strict=True))
    rules = {label: bundled_rules.get(label, Rule(default=True)) for label in tree.labels}
    rules |= {label: replace(rules[label], default=True, alone=True) for label in taught}
    for label, rule in rules.items():
        rivals = tuple(x for x in rule.rivals if x[0] in rules)
        maskers = tuple(x for x in rule.maskers if x[0] in rules)
        rules[label] = replace(rule, rivals=rivals, maskers=maskers)
    return replace(recipe, rules=rules | recipe.rules)


def _inherited_licence(stated: str) -> str:
    """Return the bundled weights' licence, which is share-alike, and refuse any other."""
    licence = Model.load().spec.licence
    if _words(stated) not in (_words(licence), _words(ExportRecipe().licence)):
        raise ConfigError(
            f"export refused: these weights descend from the bundled ones, so they must stay under "
            f"{licence}, not {stated!r}; take `licence` out of the recipe"
        )
    return licence


def _words(licence: str) -> list[str]:
    """Split a licence's name, so that its SPDX id and its usual name compare equal."""
    return re.findall(r"[\w.]+", licence.lower())
