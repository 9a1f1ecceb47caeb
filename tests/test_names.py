import ast
from collections import defaultdict

from tests.helpers import ROOT


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for folder in ("edge_aec", "bench", "experiments"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ClassDef):
                    places[node.name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert places["Detector"] == ["edge_aec/streaming/detector.py"]
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
