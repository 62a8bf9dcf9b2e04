"""Publish each update, and keep each camera's retained state true."""

import asyncio
import ssl
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import aiomqtt
from sqlalchemy import Connection

from keenwatch.config.targets import Mqtt
from keenwatch.core.errors import StoreError
from keenwatch.core.incident import UNKNOWN_KIND
from keenwatch.delivery import home_assistant
from keenwatch.delivery.courier import Courier, DeliveryError
from keenwatch.delivery.links import Links
from keenwatch.store import cameras, incidents, log, pauses
from keenwatch.store.store import Store
from keenwatch_client.results import enum_word
from keenwatch_client.updates import update_json
from keenwatch_client.v1 import keenwatch_pb2 as pb

_KEEPALIVE_S = 15
_REFRESH_S = 2.0
_SHOWN_INCIDENTS = 10_000


class MqttCourier(Courier):
    def __init__(
        self,
        broker: Mqtt,
        links: Links,
        store: Store,
        longest_retry_s: float,
        storage_fails: Callable[[], Awaitable[bool]],
    ) -> None:
        super().__init__("mqtt", store, longest_retry_s)
        self._broker, self._links, self._storage_fails = broker, links, storage_fails
        self._retained: dict[str, str] = {}
        """What the broker has been told on this connection."""
        self._retaining = asyncio.Lock()
        self._shown: deque[str] = deque(maxlen=_SHOWN_INCIDENTS)
        """Incidents whose snapshot is out. An alarm raised sooner would be paired with the last one's picture."""

    async def _session(self) -> None:
        broker, status = self._broker, home_assistant.status_topic(self._broker)
        self._retained = {}
        try:
            async with aiomqtt.Client(
                broker.host,
                broker.port,
                # One id for all Coordinators: the broker then sends a hung owner's will before the next one's "online".
                identifier=f"keenwatch-{broker.prefix}",
                username=broker.username,
                password=broker.password.get_secret_value() if broker.password else None,
                tls_context=ssl.create_default_context(cafile=broker.tls_ca) if broker.tls or broker.tls_ca else None,
                will=aiomqtt.Will(status, "offline", qos=1, retain=True),
                keepalive=_KEEPALIVE_S,
            ) as client:
                try:
                    await self._serve(client)
                finally:
                    with suppress(aiomqtt.MqttError):  # The broker drops the will when a client says goodbye.
                        await client.publish(status, "offline", qos=1, retain=True, timeout=1)
        except* aiomqtt.MqttError as errors:
            raise DeliveryError(f"the broker cannot be used: {errors.exceptions[0]}") from None

    async def _serve(self, client: aiomqtt.Client) -> None:
        with suppress(StoreError):
            self._shown.extend(await self._store.database.read(self._shown_by_earlier_owners))
        await client.subscribe(f"{self._broker.discovery_prefix}/status", qos=1)
        await client.subscribe(commands := home_assistant.command_topic(self._broker, "+"), qos=1)
        await self._retain_state(client)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_state_fresh(client))
            group.create_task(self._deliver(client))
            async for message in client.messages:
                if message.topic.matches(commands):
                    await self._switch_notifications(message)
                    await self._retain_state(client)
                elif message.payload == b"online":  # Home Assistant has started.
                    async with self._retaining:
                        self._retained = {}
                    await self._retain_state(client)

    async def _switch_notifications(self, command: aiomqtt.Message) -> None:
        """A retained command is an old one, which would otherwise be obeyed again on every connection."""
        if command.payload in (b"ON", b"OFF") and not command.retain:
            camera = command.topic.value.split("/")[2]
            with suppress(StoreError):  # The switch then stays as it was, which shows that it failed.
                await self._store.database.write(pauses.switch, camera, command.payload == b"OFF")

    def _shown_by_earlier_owners(self, connection: Connection) -> list[str]:
        cursor, still_open = log.place(connection, self.name), incidents.still_open(connection)
        unsent = {
            update.incident.incident.incident.id
            for stream_id in {stored.stream.id for stored in still_open}
            for update in log.of_stream(connection, stream_id, cursor)
            if update.incident.change == pb.IncidentUpdate.CHANGE_OPENED
        }
        return [stored.incident.id for stored in still_open if stored.incident.id not in unsent]

    async def _deliver(self, client: aiomqtt.Client) -> None:
        """Stays connected through an outage of the store, which is itself worth telling."""
        await self.trouble.outlast(partial(self._carry, partial(self._publish, client)))

    async def _keep_state_fresh(self, client: aiomqtt.Client) -> None:
        while True:
            await asyncio.sleep(_REFRESH_S)
            await self._retain_state(client)

    async def _publish(self, client: aiomqtt.Client, update: pb.Update) -> None:
        broker, name = self._broker, update.stream.name
        # Only a camera's name has been checked to be safe in a topic.
        if update.stream.origin == pb.Stream.ORIGIN_CAMERA:
            if update.camera.state == pb.Camera.STATE_REMOVED:
                await self._forget(client, name)
            elif update.incident.change in (pb.IncidentUpdate.CHANGE_OPENED, pb.IncidentUpdate.CHANGE_ERASED):
                await self._show(client, name, update.incident.incident)
        await client.publish(f"{broker.prefix}/updates", update_json(update, link=self._links.of(update)), qos=1)
        await self._retain_state(client)

    async def _show(self, client: aiomqtt.Client, camera: str, stored: pb.StoredIncident) -> None:
        """Without a picture, this clears the last incident's."""
        jpeg = stored.incident.snapshots[0].jpeg if stored.incident.snapshots else b""
        if camera in await self._store.database.read(cameras.listed):
            await client.publish(home_assistant.camera_topic(self._broker, camera, "snapshot"), jpeg, 1, retain=True)
        self._shown.append(stored.incident.id)

    async def _forget(self, client: aiomqtt.Client, camera: str) -> None:
        async with self._retaining:
            for topic in home_assistant.camera_topics(self._broker, camera):
                self._retained.pop(topic, None)
                await client.publish(topic, b"", qos=1, retain=True)

    async def _retain_state(self, client: aiomqtt.Client) -> None:
        """The state comes from the store as it is now, so an old update that is delivered late cannot falsify it."""
        async with self._retaining:
            try:
                messages, failing = await self._camera_messages(), await self._storage_fails()
            except StoreError:
                messages, failing = {}, True
            messages |= home_assistant.storage_messages(self._broker, failing=failing)
            messages[home_assistant.status_topic(self._broker)] = "online"
            for topic, payload in messages.items():
                if self._retained.get(topic) != payload:
                    await client.publish(topic, payload, qos=1, retain=True)
                    self._retained[topic] = payload

    async def _camera_messages(self) -> dict[str, str]:
        broker, database = self._broker, self._store.database
        alarmed = {  # The kind of each camera's newest alarm.
            stored.stream.name: stored.incident.kind or UNKNOWN_KIND
            for stored in await database.read(incidents.still_open)
            if stored.stream.origin == pb.Stream.ORIGIN_CAMERA
            and stored.incident.verdict != pb.Incident.VERDICT_DISMISSED
            and not stored.false_alarm
            and stored.incident.id in self._shown
        }
        paused = await database.read(pauses.paused)
        messages: dict[str, str] = {}
        for name, camera in (await database.read(cameras.listed)).items():
            messages |= home_assistant.camera_discovery(broker, name)
            states = {
                "state": enum_word(camera.public, "state"),
                "kind": alarmed.get(name, home_assistant.NO_KIND),  # Before the alarm, for what the alarm sets off.
                "alarm": home_assistant.switch(name in alarmed),
                "notifications": home_assistant.switch(name not in paused),
            }
            messages |= {home_assistant.camera_topic(broker, name, entity): state for entity, state in states.items()}
        return messages
