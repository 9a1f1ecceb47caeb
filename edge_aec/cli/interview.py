"""The questions of `setup` about alerts. Each answer is tried before it goes into the draft."""

import argparse
import os
import secrets
import tempfile
import time
from collections.abc import Callable
from urllib.parse import quote

from msgspec.structs import replace

from edge_aec.cli.dialogue import Dialogue
from edge_aec.config import read_secret
from edge_aec.errors import AudioError, ConfigError, EdgeAecError, printable
from edge_aec.ontology import slug
from edge_aec.service import state
from edge_aec.service.doctor_outputs import probe_broker
from edge_aec.service.install.draft import ConfigDraft
from edge_aec.service.sinks.alerts.alert import trial_alert
from edge_aec.service.sinks.alerts.notifier import Notifier
from edge_aec.service.sinks.alerts.routes import addresses_in
from edge_aec.service.sinks.delivery import TIMEOUT, UnreachableError
from edge_aec.service.sinks.endpoint import Endpoint
from edge_aec.utils import urls


class Interview:
    def __init__(self, draft: ConfigDraft, dialogue: Dialogue, options: argparse.Namespace) -> None:
        self._draft = draft
        self._dialogue = dialogue
        self._options = options

    def outputs(self) -> None:
        options = self._options
        dialogue = self._dialogue
        given = [*(options.notify or ()), *addresses_in(read_secret(options.notify_file) or "")]
        for address in given:
            self._notify(address.strip())
        if options.mqtt:
            self._broker(options.mqtt)
        if options.heartbeat:
            Endpoint("heartbeat", options.heartbeat).request(None, TIMEOUT.first_pause)
            self._draft.set_heartbeat(options.heartbeat)
        if dialogue.is_interactive and not (given or options.mqtt):
            if known := [Notifier(address).name for address in self._draft.addresses()]:
                dialogue.say(f"Alerts go to {', '.join(known)}. You can add another address.")
            dialogue.say("For alerts on a phone, type ntfy, or any Apprise address such as")
            dialogue.say("pover://USER@TOKEN. For Home Assistant, type mqtt://USER@HOST.")
            while self._try(self._output, dialogue.ask("Address (Enter when done):")):
                pass
        if not self._draft.config.is_service:
            raise ConfigError("nobody would be told of an alarm; give --notify or --mqtt")

    def _try(self, step: Callable[[str], None], answer: str) -> bool:
        """Take a typed answer, and tell whether to ask for another."""
        if not answer:
            if not self._draft.config.is_service:
                self._dialogue.say("Nobody would be told of an alarm; give an address.")
            return not self._draft.config.is_service
        try:
            step(answer)
        except EdgeAecError as error:
            self._dialogue.say(str(error))
        return True

    def _output(self, address: str) -> None:
        if address.lower().startswith(("mqtt:", "mqtts:")):
            self._broker(address)
        elif address.lower() == "ntfy":
            topic = f"edge-aec-{secrets.token_hex(8)}"
            self._dialogue.say("Alerts will pass through ntfy.sh, a public service.")
            self._dialogue.say(f"In the ntfy app, subscribe to {topic}, and keep that name secret.")
            self._dialogue.ask("Press Enter when you have.")
            self._notify(f"ntfys://ntfy.sh/{topic}")
        else:
            self._notify(address)

    def _notify(self, address: str) -> None:
        notifier = Notifier(address)
        try:
            notifier.send(trial_alert(round(1000 * time.time())), TIMEOUT.first_pause)
        except UnreachableError as error:
            raise AudioError(str(error)) from None
        self._dialogue.say(f"{notifier.name} took a test message.")
        if not self._dialogue.confirm("Did it arrive, so that you would notice it?"):
            raise AudioError("that address is left out; check it and the phone's settings")
        self._draft.add_address(address)

    def _broker(self, address: str) -> None:
        url = urls.parse(address, ("mqtt", "mqtts"))
        config = self._draft.config
        plain = url.bare.replace("://", f"://{quote(url.user, safe='')}@") if url.user else url.bare
        password = read_secret(self._options.mqtt_password_file, "EDGE_AEC_MQTT_PASSWORD")
        password = url.password or password
        old_file = config.mqtt.password_file
        if not password and plain == config.mqtt.url and old_file and os.path.exists(old_file):
            password = read_secret(old_file)
        if url.user and not password:
            password = self._dialogue.ask_secret(f"Password of {printable(url.user)}:")
        password = password if url.user and password else None
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(password, file=file, flush=True)
            trial = replace(config.mqtt, url=plain, password_file=file.name if password else None)
            self._dialogue.say(f"{probe_broker(trial, slug(state.daemon_name(config, '')))}.")
        self._draft.set_broker(plain, password)
