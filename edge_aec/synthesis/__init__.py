"""Synthesized sounds, for the classes that have few recordings and for the demo."""

from collections.abc import Callable

import numpy as np

from edge_aec.synthesis import alarms, door, music, street, telephone
from edge_aec.synthesis.tones import Wave

# The label in the household tree, and a function that makes a new example at each call.
GENERATORS: dict[str, Callable[[np.random.Generator], Wave]] = {
    "smoke_alarm": alarms.smoke_alarm,
    "fire_alarm": alarms.fire_alarm,
    "co_alarm": alarms.co_alarm,
    "alarm_clock": alarms.alarm_clock,
    "beep": alarms.appliance_beep,
    "ding_dong": door.ding_dong,
    "doorbell": door.melody,
    "knock": door.knock,
    "telephone_bell": telephone.bell,
    "telephone": telephone.trill,
    "siren": street.siren,
    "car_horn": street.car_horn,
    "music": music.tune,
}
