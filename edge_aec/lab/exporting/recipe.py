"""An export recipe, as read from TOML. docs/export.md lists every key."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from edge_aec.decoding.rules import Rule
from edge_aec.errors import ConfigError
from edge_aec.lab.evaluation.fitting import Fit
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
    inherit_rules: bool = True  # an adapted model starts from the bundled one's
    parity: Parity = Parity()
    rules: dict[str, Rule] = {}
    budgets: dict[str, Budget] = {}
    fit: Fit | None = None

    def rules_for(self, tree: Tree) -> tuple[Rule, ...]:
        """Return a rule for each node of the tree.

        Without rules every sound reports; with them, the default ones and their ancestors.
        """
        self._check_labels(tree)
        if not self.rules:
            return (Rule(default=True),) * len(tree)
        defaults = tree.mask(label for label, rule in self.rules.items() if rule.default)
        rules = [self.rules.get(label, Rule()) for label in tree.labels]
        return tuple(
            replace(rule, default=True, alone=False) if needed and not rule.default else rule
            for rule, needed in zip(rules, tree.with_ancestors(defaults), strict=True)
        )

    def _check_labels(self, tree: Tree) -> None:
        others = [label for rule in self.rules.values() for label in rule.other_sounds]
        tree.mask([*self.rules, *self.budgets, *others])  # raises on an unknown label
        for sound, settings in self.fit.sounds.items() if self.fit else ():
            tree.mask([sound, *settings.children, *settings.excused])
            for label in (sound, *settings.children):
                if sound not in tree.paths[label]:
                    raise ConfigError(f"{label} is not below {sound}; take it out of `children`")
                if label in self.budgets:
                    raise ConfigError(f"{label} is in both [budgets] and [fit]; keep one")
