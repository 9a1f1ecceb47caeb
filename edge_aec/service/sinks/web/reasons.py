"""Says why a sound was or was not reported, by asking the real decoder."""

from dataclasses import replace

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.rules import CompiledRule, Role
from edge_aec.features import Floats
from edge_aec.service.source_settings import EffectiveSettings, clock_time


def why_silent(settings: EffectiveSettings, label: str) -> str | None:
    """Say which setting keeps a sound from being reported by itself, if any does."""
    tree = settings.model.tree
    node = tree.index(label)
    rule = settings.rules.by_node[node]
    if rule.reports_as != node:
        return f"it is reported as {tree.nodes[rule.reports_as].name}"
    if label not in settings.labels:
        return "it is switched off; set a threshold to switch it on"
    if muted := settings.muted_by(label):
        subject = "it" if muted == label else f"all of {tree.name(muted)}"
        if end := settings.overrides.snoozed.get(muted):
            return f"{subject} is snoozed until {clock_time(end)}"
        return f"{subject} is muted"
    if rule.role is Role.OFF and settings.overrides.alarms_only:
        return "only alarms are reported while “Alarms only” is on"
    return None if rule.role is Role.ON else "it reports only together with a sound below it"


def explain(settings: EffectiveSettings, label: str, fine: Floats) -> str:
    """Say what became of a sound's scores, as a clause that starts with `its score`."""
    tree = settings.model.tree
    rules = settings.rules
    node = tree.index(label)
    rule = rules.by_node[node]
    peak = float(fine[..., node].max())
    reached = f"its score reached {peak:.2f}"
    if silent := why_silent(settings, label):
        return f"{reached}, but {silent}."
    if not rule.heard_in:
        return f"{reached}, but it is known only by its rhythm, not by its score."
    if peak < rule.threshold:
        return f"{reached}, below its threshold of {rule.threshold:.2f}."

    def fires(trial: CompiledRule) -> bool:
        only = [replace(other, role=Role.GROUP) for other in rules.by_node]
        only[node] = trial
        decoder = Decoder(rules._replace(by_node=tuple(only)))
        return bool(decoder.push(fine) + decoder.finish(len(fine) * rules.geometry.step))

    if fires(rule):
        return f"{reached}, for long enough to report it."
    if fires(replace(rule, rivals=())):
        rival = max((x for x, _ in rule.rivals), key=lambda x: fine[..., x].sum())
        return f"{reached}, but {tree.nodes[rival].name} was heard too, which counts against it."
    if rule.evidence:
        seconds = rule.evidence / rules.geometry.sample_rate
        return f"{reached}, but without a standard rhythm an alarm must go on for {seconds:g} s."
    stored = settings.model.spec.rules[node]
    needed = f"averaged over about {max(stored.smoothing, stored.shortest):g} s"
    return f"{reached}, but too briefly: {needed}, it stayed below {rule.threshold:.2f}."
