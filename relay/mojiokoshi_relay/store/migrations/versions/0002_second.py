"""Pauses that outlast a clock's step and a rename, and extras that fail alone."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("feeds", Column("last_line", BigInteger))
    op.add_column("endpoints", Column("ahead", Double))
    op.add_column("endpoints", Column("stopped_by_hand", Boolean))
    for name in ("address", "former_address", "extras"):
        op.add_column("endpoints", Column(name, Text))
    op.execute(
        """
        UPDATE endpoints SET address = (
            SELECT feeds.address FROM feeds JOIN sessions ON sessions.key = feeds.session
            WHERE feeds.destination = endpoints.name AND feeds.address <> ''
            ORDER BY sessions.started_at DESC LIMIT 1
        ) WHERE kind = 'destination'
        """
    )

    # SQLite cannot change a primary key.
    op.create_table(
        "keyed_pauses",
        Column("scope", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("key", Double, primary_key=True),
        Column("start", Double, nullable=False),
        Column("end", Double),
        Column("start_ahead", Double),
        Column("end_ahead", Double),
        Column("until_resumed", Boolean, nullable=False),
        Column("ended_with", Text, nullable=False),
    )
    op.execute(
        """
        INSERT INTO keyed_pauses (scope, name, key, start, "end", until_resumed, ended_with)
        SELECT scope, name, start, start, "end", until_resumed, ended_with FROM pauses
        """
    )
    op.drop_table("pauses")
    op.rename_table("keyed_pauses", "pauses")
