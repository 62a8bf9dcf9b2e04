"""POST each update as JSON, signed as the Standard Webhooks specification says."""

import asyncio
import ssl
from datetime import UTC, datetime
from functools import partial

import httpx
import standardwebhooks

from keenwatch.config.settings import Webhook
from keenwatch.core.telemetry.tracing import traceparent
from keenwatch.delivery.courier import Courier, DeliveryError
from keenwatch.store.store import Store
from keenwatch_client.updates import update_json
from keenwatch_client.v1 import keenwatch_pb2 as pb

_TIMEOUT_S = 15


class WebhookCourier(Courier):
    def __init__(self, name: str, target: Webhook, store: Store, longest_retry_s: float) -> None:
        super().__init__(f"webhook {name}", store, longest_retry_s)
        self._url = target.url.get_secret_value()
        self._signer = standardwebhooks.Webhook(target.secret.get_secret_value())
        self._tls = ssl.create_default_context()

    async def _session(self) -> None:
        # Pictures go to the address that was given and no other: not through a proxy, nor after a redirect.
        async with httpx.AsyncClient(verify=self._tls, trust_env=False, timeout=None) as client:
            await self._carry(partial(self._post, client))

    async def _post(self, client: httpx.AsyncClient, update: pb.Update) -> None:
        body, now = update_json(update, pictures=True), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": update.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(update.id, now, body),
            **({"traceparent": parent} if (parent := traceparent()) else {}),
        }
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                response = await client.post(self._url, content=body, headers=headers)
        except (httpx.HTTPError, TimeoutError) as error:
            raise DeliveryError(f"it cannot be reached ({type(error).__name__})") from None
        if not response.is_success:
            raise DeliveryError(f"it answers {response.status_code}")
