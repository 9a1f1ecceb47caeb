"""The 80 ms frame, on which both the targets and the networks' fine branches are laid out."""

from edge_aec.features import FeatureSpec, Geometry

_ONE_FRAME = Geometry(FeatureSpec(), step_features=8, step_frames=1, delay_frames=1)

FRAME = _ONE_FRAME.frame  # samples
FRAME_FEATURES = _ONE_FRAME.step_features
# A causal network cannot name a sound in its first frame, so its targets come late.
DELAY_FRAMES = _ONE_FRAME.delay_frames
