"""The configured alert targets, and what each has yet to get."""

from collections.abc import Awaitable, Callable

from keenwatch.config.settings import Settings
from keenwatch.core.errors import NotFoundError
from keenwatch.delivery.courier import Courier
from keenwatch.delivery.links import Links
from keenwatch.delivery.mqtt import MqttCourier
from keenwatch.delivery.notify.notifier import Notifier
from keenwatch.delivery.webhook import WebhookCourier
from keenwatch.store import set_aside
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb


class AlertTargets:
    def __init__(self, settings: Settings, store: Store, storage_fails: Callable[[], Awaitable[bool]]) -> None:
        retry_s, links = settings.live.longest_retry_s, Links(settings)
        self._database = store.database
        self.couriers: list[Courier] = [
            *(WebhookCourier(name, target, links, store, retry_s) for name, target in settings.webhooks.items()),
            *([MqttCourier(settings.mqtt, links, store, retry_s, storage_fails)] if settings.mqtt else []),
            *(Notifier(name, settings, store) for name in settings.notify),
        ]
        self.names = [courier.name for courier in self.couriers]

    async def list_set_aside(self, target: str) -> list[pb.SetAside]:
        return await self._database.read(set_aside.listed, self._matching(target))

    async def resend_set_aside(self, target: str) -> int:
        """Whichever Coordinator serves the target finds them in the store."""
        return await self._database.write(set_aside.queue, self._matching(target))

    async def discard_set_aside(self, target: str) -> int:
        return await self._database.write(set_aside.discard, self._matching(target))

    def _matching(self, target: str) -> list[str]:
        """`pager` stands for `webhook pager`, and no name for every target."""
        names = [name for name in self.names if target in ("", name, name.rpartition(" ")[2])]
        if target and not names:
            raise NotFoundError(f"there is no such alert target; there are: {', '.join(self.names) or 'none'}")
        return names
