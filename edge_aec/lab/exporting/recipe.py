"""An export recipe, as read from TOML. docs/training.md lists every key."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from edge_aec.decoding.rules import Rule
from edge_aec.lab.evaluation.tuning import Budget
from edge_aec.ontology import Tree
from edge_aec.utils.toml import Settings

Limit = Annotated[float, Meta(ge=0)]


class Parity(Settings, frozen=True):
    """How far int8 scores may lie from float ones, among scores that either puts above 0.1."""

    mean: Limit = 0.03
    p99: Limit = 0.15


class ExportRecipe(Settings, frozen=True):
    format: int = 1
    licence: str = "not stated"
    parity: Parity = Parity()
    rules: dict[str, Rule] = {}
    budgets: dict[str, Budget] = {}

    def rules_for(self, tree: Tree) -> tuple[Rule, ...]:
        """Return a rule for each node of the tree.

        Without rules every sound reports; with them, the default ones and their ancestors.
        """
        rivals = [label for rule in self.rules.values() for label, _ in rule.rivals]
        tree.mask([*self.rules, *self.budgets, *rivals])  # raises on an unknown label
        if not self.rules:
            return (Rule(default=True),) * len(tree)
        defaults = tree.mask(label for label, rule in self.rules.items() if rule.default)
        rules = [self.rules.get(label, Rule()) for label in tree.labels]
        return tuple(
            replace(rule, default=True, alone=False) if needed and not rule.default else rule
            for rule, needed in zip(rules, tree.with_ancestors(defaults), strict=True)
        )
