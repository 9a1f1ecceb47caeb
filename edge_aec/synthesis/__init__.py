"""Synthesized sounds, for the classes that have few recordings and for the demo."""

from collections.abc import Callable

import numpy as np

from edge_aec.synthesis import (
    alarms,
    appliances,
    birds,
    creaks,
    crickets,
    doorbells,
    kettles,
    knocks,
    motors,
    music,
    street,
    telephone,
    whistles,
)
from edge_aec.synthesis.tones import Wave

# The label in the household tree, and a function that makes a new example at each call.
GENERATORS: dict[str, Callable[[np.random.Generator], Wave]] = {
    "smoke_alarm": alarms.smoke_alarm,
    "fire_alarm": alarms.fire_alarm,
    "co_alarm": alarms.co_alarm,
    "alarm_clock": appliances.alarm_clock,
    "beep": appliances.beep,
    "kettle": kettles.kettle,
    "vacuum_cleaner": motors.vacuum_cleaner,
    "blender": motors.blender,
    "cricket": crickets.cricket,
    "bird": birds.bird,
    "whistling": whistles.whistling,
    "creak": creaks.creak,
    "ding_dong": doorbells.ding_dong,
    "doorbell": doorbells.doorbell,
    "knock": knocks.knock,
    "telephone_bell": telephone.bell,
    "telephone": telephone.ringer,
    "siren": street.siren,
    "car_horn": street.car_horn,
    "music": music.tune,
}
