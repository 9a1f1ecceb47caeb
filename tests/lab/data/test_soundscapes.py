import numpy as np
import pytest
from msgspec.structs import replace

from edge_aec.lab.data.arrangement import Excerpt
from edge_aec.lab.data.layers import render_layer
from edge_aec.lab.data.recipe import DataRecipe, SceneRecipe
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets
from tests.lab.clips import HOP, TREE, PitchTeacher, cached, share, tone

PLAIN = SceneRecipe(overlap=0, bed=0, noise=0, sparse=0, room=0, clipping=0, speed=0, focus=1)
DATA = DataRecipe(focus=("knock", "fire_alarm"), beds=("music",))
KNOCK, MUSIC, FIRE = map(TREE.index, ("knock", "music", "fire_alarm"))


def mix(clips, recipe, teacher=None, data=DATA, mistakes=None, count=20):
    mixer = SoundscapeMixer(clips, Targets(clips, TREE, data, teacher), recipe, None, mistakes)
    return [mixer(np.random.default_rng(seed), bool(teacher)) for seed in range(count)]


def frames_of(scenes):
    return np.concatenate([scene.clean[: 96 * 1280].reshape(96, -1) for scene in scenes])


def targets_of(scenes, node):
    return np.concatenate([scene.target[:, node] for scene in scenes])


def agreement(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("speed", [0, 1])
def test_targets_are_in_time_with_the_audio_at_any_speed(speed):
    samples = tone("knock", 40) * np.repeat(np.arange(40) // 10 % 2 == 0, 1280)
    recipe = replace(PLAIN, speed=speed, speed_range=2)
    scenes = mix([cached(samples, "knock")], recipe)
    sounding = frames_of(scenes).std(axis=1) > 0.02
    assert 0.3 < sounding.mean() < 0.8
    assert agreement(targets_of(scenes, KNOCK) > 0.5, sounding) > 0.9


def test_a_seed_gives_one_soundscape_and_labels_leave_children_unknown():
    clips = [cached(tone("knock", 20), "dog")]
    (first,), (second,) = (mix(clips, replace(PLAIN, speed=1), count=1) for _ in range(2))
    np.testing.assert_array_equal(first.features, second.features)
    sounding = frames_of([first]).any(axis=1)
    assert first.loss_mask[sounding, TREE.index("bark")].mean() < 0.2
    assert first.loss_mask[~sounding].mean() > 0.9


def test_the_teacher_hears_the_mixture_and_a_knock_over_music_keeps_its_timing():
    clips = [cached(tone("knock", 6)), cached(tone("music", 100), "music")]
    recipe = replace(PLAIN, bed=1, bed_db=(-6, -6), spread_db=0, pause_seconds=4, repeat=0)
    scenes = mix(clips, recipe, PitchTeacher())
    knocking = share(frames_of(scenes), "knock") > 0.1
    assert 0.05 < knocking.mean() < 0.4
    on = targets_of(scenes, KNOCK) > 0.5
    assert on[knocking].mean() > 0.95
    assert agreement(on, knocking) > 0.7  # the windows that hold a knock last four times as long
    assert (targets_of(scenes, MUSIC) > 0.9).mean() > 0.95
    for scene in scenes:  # window k of the distillation targets ends k + 2 hops in
        windows = np.stack([scene.recorded[k * HOP : (k + 2) * HOP] for k in range(15)])
        assert scene.distillation[:, 0].tolist() == (share(windows, "knock") > 0.02).tolist()


def test_the_teacher_names_a_sound_anew_unless_its_targets_come_from_labels():
    clips = [cached(tone("fire_alarm", 30), "kettle")]
    data = replace(DATA, label_veto=1)
    by_teacher = mix(clips, PLAIN, PitchTeacher(), data)
    by_labels = mix(clips, PLAIN, PitchTeacher(), replace(data, from_labels=("fire_alarm",)))
    assert targets_of(by_teacher, FIRE).mean() > 0.7
    assert not targets_of(by_labels, FIRE).any()
    assert targets_of(by_labels, TREE.index("kettle")).mean() > 0.7


def test_a_labelled_sound_counts_over_a_background_although_the_teacher_misses_it():
    class MissesKnocks(PitchTeacher):
        def encode(self, samples):
            return super().encode(samples) * np.array([0, 1, 1], np.uint8)

    clips = [cached(tone("knock", 20), "knock"), cached(tone("music", 100), "music")]
    recipe = replace(PLAIN, long=1, bed_db=(-6, -6))
    assert not targets_of(mix(clips, recipe, MissesKnocks()), KNOCK).any()
    assert targets_of(mix(clips, replace(recipe, bed=1), MissesKnocks()), KNOCK).mean() > 0.9


def test_a_sound_can_last_throughout_and_be_quieter_than_its_background():
    clips = [cached(tone("knock", 30), "knock"), cached(tone("music", 100), "music")]
    scenes = mix(clips, replace(PLAIN, long=1, bed=1, bed_db=(6, 6)))
    assert 0.15 < np.median(share(frames_of(scenes), "knock")) < 0.35
    assert (targets_of(scenes, KNOCK) > 0.9).all()


def test_fades():
    excerpt = Excerpt(cached(tone("knock", 50)), 0, 50, 1, 0, 0, -20, 0.8, 1.6, False)
    level_db = 10 * np.log10(render_layer(excerpt, 96).power)
    assert (np.diff(level_db[:10]) > 0).all()
    assert level_db[10:30] == pytest.approx(-20, abs=0.1)
    assert (np.diff(level_db[30:]) < 0).all()


def test_hard_negatives_are_drawn_where_the_mistake_is():
    hard = cached(np.concatenate([tone("music", 200), tone("fire_alarm", 20)]), "beep")
    clips = [cached(tone("knock", 20), "knock"), hard]
    mistakes = {hard: (np.arange(220) >= 200).astype(np.float32)}
    recipe = replace(PLAIN, excerpt_seconds=(1, 1))
    for chance, low, high in ((0, 0, 0.01), (0.5, 0.2, 0.45)):
        scenes = mix(clips, replace(recipe, hard_negatives=chance), mistakes=mistakes)
        assert low <= (share(frames_of(scenes), "fire_alarm") > 0.5).mean() <= high
