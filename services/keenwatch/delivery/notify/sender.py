"""Hand one message to a service, through Apprise. Every call here blocks, and no error holds the address."""

from typing import Any

from pydantic import SecretStr

from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError
from keenwatch.delivery.answers import is_for_good, without_secrets
from keenwatch.delivery.courier import DeliveryError, RefusedError
from keenwatch.delivery.links import Links
from keenwatch.delivery.notify.apprise_log import Outcome, captured
from keenwatch.delivery.notify.wording import Message

_PATIENCE_S = 30  # Apprise waits 4 s. A service that is only slow would then get each message again and again.


def check_addresses(settings: Settings) -> None:
    """Not a part of loading the settings, which every command does, because Apprise is slow to import."""
    for name, target in settings.notify.items():
        try:
            Sender(target.url, Links(settings).console).check()
        except DeliveryError as error:
            raise InputError(f"notify {name}: {error}") from None


class Sender:
    def __init__(self, url: SecretStr, console: str) -> None:
        self._url, self._console = url.get_secret_value(), console

    def check(self) -> str:
        """The service's name. Nothing is sent."""
        return str(self._service().service_name)

    def send(self, message: Message) -> str:
        """Empty if all went well. Otherwise what was lost, where sending again would not help or would repeat it."""
        try:
            return self._attempt(message, message.jpeg)
        except RefusedError as refusal:
            if not message.jpeg:
                raise
            return self._attempt(message, None) or f"it went without its picture, because {refusal}"

    def _attempt(self, message: Message, jpeg: bytes | None) -> str:
        from apprise import NotifyFormat
        from apprise.attachment.memory import AttachMemory

        service, picture = self._service(), None
        if service.service_name == "ntfy":  # A tap on the notification then opens the incident.
            service.click = service.click or message.link
        with captured() as outcome:
            try:
                if jpeg and service.attachment_support:
                    picture = [AttachMemory(jpeg, "picture.jpg", "image/jpeg")]
                if service.notify(
                    body=message.body, title=message.title, body_format=NotifyFormat.TEXT, attach=picture
                ):
                    return ""
            except Exception as error:  # Its text may hold the address.
                raise DeliveryError(f"Apprise failed ({type(error).__name__})") from None
        if outcome.any_sent:
            return f"only part of it arrived, because {self._reason(outcome)}"
        raise (RefusedError if is_for_good(outcome.http_status or 0) else DeliveryError)(self._reason(outcome))

    def _reason(self, outcome: Outcome) -> str:
        if status := outcome.http_status or outcome.smtp_status:
            # An outage's page often differs each time, and each change would be logged.
            words = without_secrets(outcome.words, [self._url], short_ones_too=True) if status < 500 else ""
            return f"it answers {status}: {words}" if words else f"it answers {status}"
        return "it cannot be reached" if outcome.is_unreachable else "it did not take the message"

    def _service(self) -> Any:
        """A new one each time, since it remembers who has had a message."""
        from apprise import Apprise, AppriseAsset

        with captured():
            # No icons, which phones would fetch from Apprise's site, and no redirects, which would take the picture.
            asset = AppriseAsset(
                app_id="Keenwatch",
                app_desc="Keenwatch",
                app_url=self._console,
                image_url_mask="",
                image_url_logo="",
                image_path_mask=False,
                http_redirects=False,
            )
            try:
                service = Apprise.instantiate(self._url, asset)
            except Exception:
                service = None
        if service is None:
            raise DeliveryError("its url is not an address that Apprise can use, such as ntfys://HOST/TOPIC")
        if "rto=" not in self._url and "cto=" not in self._url:
            service.socket_read_timeout = service.socket_connect_timeout = _PATIENCE_S
        return service
