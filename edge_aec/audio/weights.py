"""Chooses which channels are heard, and with what weight. docs/microphones.md gives the rules."""

import math

Weights = tuple[float, ...]  # one for each channel
Covariance = list[list[float]]  # of the channels in one window

_REVIEW_WINDOWS = 12  # the weights are chosen again this often, and at once when a sound starts
_MEMORY_WINDOWS = 750  # 30 s
_CHANGE = 2.0  # a ratio of powers within which two levels count as the same
_FAR = 100.0
_SILENT = 1e-13
_FLICKER = 4e-9  # the power of the last bit of 16
_OPPOSED = 0.3  # a correlation that independent noise does not reach in a window
_IN_PHASE = 0.9
_MINOR_SHARE = 0.25  # too little to cancel anything, and enough to be heard
_LOUD = 1e-6  # -60 dB
_LEAST_SHARE = 0.03
_LOW_FREQUENCY_CHANNEL = 3  # in 5.1 and 7.1


class _Levels:
    """One channel's level: now, its range of late, and its highest ever."""

    def __init__(self) -> None:
        self.now = 0.0
        self.peak = 0.0
        self.low = math.inf
        self.high = 0.0
        self._newer = (math.inf, 0.0)

    def add(self, powers: list[float]) -> None:
        low = min(powers)
        high = max(powers)
        self.now = powers[-1]
        self.peak = max(self.peak, high)
        self.low = min(self.low, low)
        self.high = max(self.high, high)
        self._newer = (min(self._newer[0], low), max(self._newer[1], high))

    def forget_older(self) -> None:
        """Forget the range from before the last call."""
        self.low, self.high = self._newer
        self._newer = (math.inf, 0.0)

    @property
    def varies(self) -> bool:
        """Whether it holds sounds, and not just silence, hiss or hum."""
        return self.high > _CHANGE * self.low + _FLICKER

    @property
    def sounding(self) -> bool:
        return self.now > _CHANGE * self.low + _FLICKER


class WeightChooser:
    """Decides from the levels and correlations of the channels which are heard, and how."""

    def __init__(self, channels: int) -> None:
        self.weights: Weights = (1 / channels,) * channels
        self.playback: list[int] = []
        self._channels = range(channels)
        self._leading = range(max(2, channels - 2))  # arrays put their playback after these
        self._levels = [_Levels() for _ in self._channels]
        self._unreviewed: list[Covariance] = []
        self._onset_powers: list[tuple[int, float]] = []  # with their channels
        self._steady_until = [0] * channels
        self._windows = 0
        self._review_at = 0
        self._forget_at = 4
        self._pairs: list[tuple[int, int, float]] = []  # that are mixed, with their relative sign

    def update(self, covariances: list[Covariance]) -> list[Weights]:
        """Take the next windows, and return the weights for each."""
        chosen = []
        for covariance in covariances:
            self._windows += 1
            self._unreviewed.append(covariance)
            is_due = self._windows >= self._review_at
            for channel, onset_power in self._onset_powers:
                if covariance[channel][channel] > onset_power:
                    is_due = True
            for one, other, sign in self._pairs:
                may_cancel = sign * covariance[one][other] < 0
                if may_cancel and sign * _correlation(covariance, one, other) < -_OPPOSED:
                    is_due = True
            if is_due:
                self._review(covariance)
            chosen.append(self.weights)
        return chosen

    def _review(self, covariance: Covariance) -> None:
        self._onset_powers.clear()
        for channel, levels in enumerate(self._levels):
            levels.add([window[channel][channel] for window in self._unreviewed])
            self._onset_powers.append((channel, _CHANGE * levels.now + _SILENT))
        self._unreviewed.clear()
        if self._windows >= self._forget_at:  # soon at first, since devices start with a pop
            self._forget_at = self._windows + min(self._windows, _MEMORY_WINDOWS)
            for levels in self._levels:
                levels.forget_older()
        self._review_at = min(self._windows + _REVIEW_WINDOWS, self._forget_at)
        if len(self._channels) > 2 and self._is_array():
            self._note_playback()
            heard = self._one_if_alike(self._without_faulty(self._leading))
        else:
            heard = self._without_faulty(self._channels)
        self._weigh(heard, covariance)

    def _is_array(self) -> bool:
        """Whether the leading channels are microphones, which are never digitally silent."""
        peaks = [self._levels[channel].peak for channel in self._leading]
        if len(self._channels) not in (6, 8):
            return max(peaks) > _SILENT
        front = peaks[:_LOW_FREQUENCY_CHANNEL]
        if _median(front) <= _SILENT:
            return False
        if _FAR * peaks[_LOW_FREQUENCY_CHANNEL] > _median(front):
            return True
        # An empty fourth channel is surround sound's, unless the first three hear the same.
        all_vary = all(levels.varies for levels in self._levels[:_LOW_FREQUENCY_CHANNEL])
        return all_vary and max(front) < _CHANGE * min(front)

    def _note_playback(self) -> None:
        loudest = max(self._levels[channel].peak for channel in self._leading)
        self.playback = [
            channel + 1
            for channel in self._channels[len(self._leading) :]
            if self._levels[channel].peak > _FAR * loudest
        ]

    def _without_faulty(self, channels: range) -> list[int]:
        """Leave out the silent channels, and those that stay steady while another holds sounds."""
        levels = self._levels
        any_varies = any(levels[channel].varies for channel in channels)
        for channel in channels:
            if levels[channel].varies:
                self._steady_until[channel] = 0
            elif any_varies:
                self._steady_until[channel] = self._windows + _MEMORY_WINDOWS
        live = [channel for channel in channels if levels[channel].high > _SILENT]
        sound = [channel for channel in live if self._steady_until[channel] < self._windows]
        return sound or live or list(channels)

    def _one_if_alike(self, channels: list[int]) -> list[int]:
        """Keep one microphone while most hear the same sound, as their sum would colour it."""
        middle = _median([self._levels[channel].now for channel in channels])
        alike = [
            channel
            for channel in channels
            if self._levels[channel].sounding
            and middle / _CHANGE < self._levels[channel].now < middle * _CHANGE
        ]
        return alike[:1] if 2 * len(alike) > len(self._leading) else channels

    def _weigh(self, heard: list[int], covariance: Covariance) -> None:
        """Average the channels, but turn down those that would cancel or drown the others."""
        lead, *others = heard
        for channel in others:  # the loudest leads, or the first of those that are alike
            if self._levels[channel].now > _CHANGE * self._levels[lead].now:
                lead = channel
        quietest = min(self._levels[channel].now for channel in heard)
        shares = [0.0] * len(self._channels)
        self._pairs = []
        for channel in heard:
            shares[channel] = _steady_share(self._levels[channel], quietest)
            if channel != lead:
                shares[channel] *= self._phase_share(lead, channel, covariance)
                self._pairs.append((lead, channel, math.copysign(1, shares[channel])))
        total = sum(map(abs, shares))
        if min(shares) < 0 and self.weights[lead] < 0:  # a new lead keeps its polarity
            total = -total
        self.weights = tuple(share / total for share in shares)

    def _phase_share(self, lead: int, channel: int, covariance: Covariance) -> float:
        """Return a channel's share beside the lead: small if it may be a late or inverted copy."""
        correlation = _correlation(covariance, lead, channel)
        was_opposed = self.weights[channel] * self.weights[lead] < 0
        if correlation < (_OPPOSED if was_opposed else -_OPPOSED):
            return -_MINOR_SHARE
        levels = self._levels[channel]
        is_alike = levels.sounding and _CHANGE * levels.now > self._levels[lead].now
        return _MINOR_SHARE if is_alike and correlation < _IN_PHASE else 1.0


def _steady_share(levels: _Levels, quietest: float) -> float:
    """Turn down a loud and steady channel beside a quiet one. It may be a fault or a sound."""
    allowed = max(_LOUD, _FAR * quietest)
    if levels.varies or levels.now <= allowed:
        return 1.0
    return max(_LEAST_SHARE, math.sqrt(allowed / levels.now))


def _correlation(covariance: Covariance, one: int, other: int) -> float:
    scale = math.sqrt(covariance[one][one] * covariance[other][other])
    return covariance[one][other] / (scale + _SILENT)


def _median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]
