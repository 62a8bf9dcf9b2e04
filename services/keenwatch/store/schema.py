"""The tables. Every change here needs a revision in `migrations/versions`.

A `body` is a message of the public API, whose wire format never breaks. The columns beside it are for queries.
Times are seconds since 1970, except `start_s` and `end_s`, which are on the stream's own clock.
"""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData(naming_convention={"pk": "pk_%(table_name)s", "ix": "ix_%(table_name)s_%(column_0_N_name)s"})

cameras = Table(
    "cameras",
    metadata,
    Column("name", Text, primary_key=True),
    Column("url", Text, nullable=False),  # With its credentials.
    Column("configured_url", Text),  # What the config file last gave; null for a camera from the API.
    Column("options", LargeBinary, nullable=False),  # StreamOptions
    Column("revision", Text, nullable=False),  # New whenever the URL or the options are.
    Column("state", Integer, nullable=False),
    Column("detail", Text, nullable=False),
    Column("since_s", Double, nullable=False),
    Column("paused_s", Double),  # When its notifications were last paused.
    Column("resumed_s", Double),  # Null while that pause lasts.
    Column("added_s", Double),
)

baselines = Table(
    "baselines",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("learned", JSON, nullable=False),  # By question.
)

streams = Table(
    "streams",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("origin", Integer, nullable=False),
    Index("ix_streams_name", "name", postgresql_using="hash"),  # A name can be too long for PostgreSQL's B-tree.
)

decisions = Table(
    "decisions",
    metadata,
    Column("stream_id", BigInteger, primary_key=True, autoincrement=False),
    Column("start_s", Double, primary_key=True),
    Column("end_s", Double, nullable=False),
    Column("stored_s", Double, nullable=False, index=True),
    Column("status", Integer, nullable=False),
    Column("score", Double),
    Column("probability", Double),
    Column("margins", JSON, nullable=False),
    Column("sequence", BigInteger, nullable=False),  # The low 64 bits, signed.
    Column("caption", Text, nullable=False),
    Column("changed_by_mark", Boolean),
    sqlite_with_rowid=False,
)

incidents = Table(
    "incidents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("stream_id", BigInteger, nullable=False),
    Column("stored_s", Double, nullable=False),
    Column("verdict", Integer, nullable=False),
    Column("open", Boolean, nullable=False),
    Column("false_alarm", Boolean, nullable=False),
    Column("real", Boolean),
    Column("words", Text, nullable=False),  # What a search for words looks in, as `words.folded` gives it.
    Column("embedded_by", Text, index=True),  # The model whose embeddings of its snapshots are up to date.
    Column("body", LargeBinary, nullable=False),  # StoredIncident
    Index(None, "stored_s", "id"),
    Index(None, "stream_id", "stored_s", "id"),
    Index(None, "verdict", "stored_s", "id"),
    Index(None, "open", "stored_s", "id"),
    Index(None, "false_alarm", "stored_s", "id"),
)

evidence = Table(
    "evidence",
    metadata,
    Column("address", Text, primary_key=True),
    Column("incident_id", Text, nullable=False, index=True),
    Column("stored_s", Double, nullable=False, index=True),
    Column("bytes", BigInteger, nullable=False),
)

updates = Table(
    "updates",
    metadata,
    Column("cursor", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, index=True, unique=True),
    Column("stored_s", Double, nullable=False, index=True),
    Column("stream_id", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),  # Update
    Column("incident_id", Text, index=True),
    Index(None, "stream_id", "cursor"),
)

# Places in the log: its head, the last update that has expired, and how far each alert target has got.
cursors = Table(
    "cursors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("cursor", BigInteger, nullable=False),
)

# Updates that an alert target has refused for good.
set_aside = Table(
    "set_aside",
    metadata,
    Column("target", Text, primary_key=True),
    Column("cursor", BigInteger, primary_key=True, autoincrement=False),
    Column("reason", Text, nullable=False),
    Column("queued", Boolean, nullable=False),  # To be sent again.
)

# What each notify target remembers, as of its place in the log.
outboxes = Table(
    "outboxes",
    metadata,
    Column("target", Text, primary_key=True),
    Column("state", LargeBinary, nullable=False),  # Its cooldowns, its cameras' outages and what waits, as JSON.
)

# The Coordinators. Here and in `leases`, times are on the database's clock.
members = Table(
    "members",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires_s", Double, nullable=False),
    Column("status", LargeBinary, nullable=False),  # GetStatusResponse
    Column("report", LargeBinary, nullable=False),  # Its metrics.
)

# Who owns each camera, call, alert target and chore. A lease lasts for as long as its member does.
leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("stream_id", BigInteger),
    Column("member", Text),  # Null while it is free.
    Column("fence", Text),  # What a write must show. Each owner has a new one.
    Column("attempt", BigInteger, nullable=False),  # Of a resumable call.
    Column("freed_s", Double),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("stream_id", BigInteger, primary_key=True, autoincrement=False),
    Column("state", LargeBinary, nullable=False),  # A `StreamState`, as JSON.
)

# Cameras' latest pictures, passed from their owners to other Coordinators while one asks for them.
pictures = Table(
    "pictures",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("wanted_s", Double, nullable=False),  # On the database's clock.
    Column("body", LargeBinary),  # Snapshot; empty if the owner has none, and null until it has said.
)

# The reviews that are still owed. `moment_s`, `start_s` and `end_s` are on the stream's clock.
pending_reviews = Table(
    "pending_reviews",
    metadata,
    Column("incident_id", Text, primary_key=True),
    Column("moment_s", Double, primary_key=True),
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("camera", Text, nullable=False),  # The settings that a review needs, as JSON.
    Column("member", Text),  # The Coordinator whose session is doing it.
    Column("is_promise", Boolean, nullable=False),  # Made as the incident opened, and not yet asked for.
    Column("due_s", Double, nullable=False, index=True),  # On the database's clock.
    Column("attempts", Integer, nullable=False),
)

# How each live stream ordinarily looks. Here and in `moments`, `body` is as `arrays.py` writes it.
memories = Table(
    "memories",
    metadata,
    Column("stream_id", BigInteger, primary_key=True, autoincrement=False),
    Column("stored_s", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# What the scorer saw in each live incident's most alarming windows, for a mark to remember.
moments = Table(
    "moments",
    metadata,
    Column("incident_id", Text, primary_key=True),
    Column("stored_s", Double, nullable=False, index=True),
    Column("marked_s", Double, index=True),  # Null while the incident has no mark.
    Column("body", LargeBinary, nullable=False),
)

_ROW_ID = BigInteger().with_variant(Integer, "sqlite")

# What a search by meaning looks through: incidents' snapshots, and with `search.days`, ordinary moments.
embeddings = Table(
    "embeddings",
    metadata,
    Column("id", _ROW_ID, primary_key=True),  # Never used twice, since Coordinators keep copies by it.
    Column("model", Text, nullable=False),
    Column("stream_id", BigInteger, nullable=False),
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("time_s", Double, nullable=False),  # When a camera saw it, or when another stream's was stored.
    Column("incident_id", Text),
    Column("bytes", BigInteger, nullable=False),  # With its picture.
    Column("vector", LargeBinary, nullable=False),
    Index(None, "model", "id"),
    Index(None, "stream_id", "start_s"),
    Index(None, "incident_id", "time_s", "bytes"),
    sqlite_autoincrement=True,
)

# Apart from the embeddings, so that those can be read quickly.
thumbnails = Table(
    "thumbnails",
    metadata,
    Column("id", _ROW_ID, primary_key=True, autoincrement=False),
    Column("jpeg", LargeBinary, nullable=False),
)

# Incidents that a person has erased. Their sessions and reviews may not know yet, and must not bring them back.
erased = Table(
    "erased",
    metadata,
    Column("incident_id", Text, primary_key=True),
    Column("erased_s", Double, nullable=False),
)

# Uploaded files, with or without incidents.
recordings = Table(
    "recordings",
    metadata,
    Column("stream_id", BigInteger, primary_key=True, autoincrement=False),
    Column("stored_s", Double, nullable=False, index=True),
    Column("duration_s", Double, nullable=False),  # By its header; 0 when unknown.
    Column("health", JSON, nullable=False),  # Each change of the picture's state, as its time and its number.
    Column("summary", LargeBinary),  # Summary; null until the analysis has finished.
    Column("problem", Text, nullable=False),  # Why it has not.
)
