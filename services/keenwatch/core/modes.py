"""The ways in which a stream can reach Keenwatch, and all that follows from each."""

from enum import Enum, auto

from keenwatch_client.v1 import keenwatch_pb2 as pb


class Mode(Enum):
    CAMERA = auto()
    PUSHED_LIVE = auto()
    PUSHED_RECORDING = auto()
    PUSHED_AT_ITS_PACE = auto()
    """The client has not said which. It is live for as long as its frames come no faster than real time."""
    FILE = auto()

    @classmethod
    def pushed(cls, options: pb.StreamOptions) -> "Mode":
        if not options.HasField("live"):
            return cls.PUSHED_AT_ITS_PACE
        return cls.PUSHED_LIVE if options.live else cls.PUSHED_RECORDING

    def is_live(self, *, outruns_clock: bool = False) -> bool:
        """A live stream goes first at the models, loses windows that go stale, and never waits for a review."""
        return self in (Mode.CAMERA, Mode.PUSHED_LIVE) or (self is Mode.PUSHED_AT_ITS_PACE and not outruns_clock)

    @property
    def can_wait(self) -> bool:
        """Whether its source can be held back until the models have caught up."""
        return self is not Mode.CAMERA

    @property
    def can_resume(self) -> bool:
        """Whether another owner can go on with it."""
        return self is not Mode.FILE

    @property
    def origin(self) -> "pb.Stream.Origin.ValueType":
        own = {Mode.CAMERA: pb.Stream.ORIGIN_CAMERA, Mode.FILE: pb.Stream.ORIGIN_RECORDING}
        return own.get(self, pb.Stream.ORIGIN_PUSHED)
