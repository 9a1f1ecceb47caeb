"""Show the tree of sounds that a model knows."""

import argparse
import json

from edge_aec.cli import options as shared


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    model = shared.load_model(options)
    if options.format == "text":
        print(f"{'SOUND':32} {'LABEL':22} {'THRESHOLD':10} DEFAULT")
    for node, rule in zip(model.spec.nodes, model.spec.rules, strict=True):
        if options.format == "jsonl":
            fields = {key: getattr(node, key) for key in ("label", "name", "audioset_id", "parent")}
            print(json.dumps(fields | {"default": rule.default, "threshold": rule.threshold}))
        else:
            name = "  " * (len(model.tree.paths[node.label]) - 1) + node.name
            state = "off" if not rule.default else "on" if rule.alone else "with a child"
            print(f"{name:32} {node.label:22} {rule.threshold:<10.2f} {state}")
    return 0
