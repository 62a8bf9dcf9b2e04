"""POST each update as JSON, signed as the Standard Webhooks specification says."""

import asyncio
import logging
import ssl
import time
from datetime import UTC, datetime
from functools import partial

import httpx
import standardwebhooks

from keenwatch.config.targets import Webhook
from keenwatch.core.telemetry.tracing import traceparent
from keenwatch.delivery.answers import check
from keenwatch.delivery.courier import Courier, DeliveryError, RefusedError
from keenwatch.delivery.links import Links
from keenwatch.store.store import Store
from keenwatch_client.updates import update_json
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_CONNECT_S = 10
_SHORTEST_PATIENCE_S, _LONGEST_PATIENCE_S = 30.0, 600.0


class WebhookCourier(Courier):
    def __init__(self, name: str, target: Webhook, links: Links, store: Store, longest_retry_s: float) -> None:
        super().__init__(f"webhook {name}", store, longest_retry_s)
        self._url, self._links = target.url.get_secret_value(), links
        self._own_headers = {name.lower(): value.get_secret_value() for name, value in target.headers.items()}
        self._signer = standardwebhooks.Webhook(target.secret.get_secret_value())
        self._tls = ssl.create_default_context()
        self._last_took_s = 0.0

    async def _session(self) -> None:
        # Pictures go to the address that was given and no other: not through a proxy, nor after a redirect.
        timeout = httpx.Timeout(None, connect=_CONNECT_S)
        async with httpx.AsyncClient(verify=self._tls, trust_env=False, timeout=timeout) as client:
            await self._carry(partial(self._send, client))

    async def _send(self, client: httpx.AsyncClient, update: pb.Update) -> None:
        link = self._links.of(update)
        try:
            await self._post(client, update.id, update_json(update, pictures=True, link=link))
        except RefusedError as refusal:
            if not update.incident.incident.incident.snapshots:
                raise
            await self._post(client, update.id, update_json(update, link=link))
            logger.warning("%s: update %d went without its pictures, because %s", self.name, update.cursor, refusal)

    async def _post(self, client: httpx.AsyncClient, update_id: str, body: str) -> None:
        # Each timeout doubles the next one, so that a receiver that is only slow gets through in the end.
        patience_s = min(max(2 * self._last_took_s, _SHORTEST_PATIENCE_S), _LONGEST_PATIENCE_S)
        request = client.build_request("POST", self._url, content=body, headers=self._headers(update_id, body))
        started_s = time.monotonic()
        try:
            async with asyncio.timeout(patience_s):
                response = await client.send(request, stream=True)
        except TimeoutError:
            raise DeliveryError(f"it gave no answer in {patience_s:.0f} s") from None
        except httpx.HTTPError as error:
            raise DeliveryError(f"it cannot be reached ({type(error).__name__})") from None
        finally:
            self._last_took_s = time.monotonic() - started_s
        await check(response, self._own_headers.values())

    def _headers(self, update_id: str, body: str) -> dict[str, str]:
        now = datetime.now(UTC)
        return {
            "content-type": "application/json",
            **self._own_headers,
            "accept-encoding": "identity",
            "webhook-id": update_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(update_id, now, body),
            **({"traceparent": parent} if (parent := traceparent()) else {}),
        }
