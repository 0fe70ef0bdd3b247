"""Pauses with a scope, held speech, and a mark by which a restored backup is noticed."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text, false

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """New tables may exist already: `pg_restore --clean` leaves those that its dump lacks."""
    op.add_column("sessions", Column("by_link", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "used_tickets",
        Column("nonce", Text, primary_key=True),
        Column("until", Double, nullable=False),
        if_not_exists=True,
    )
    _make_room_for_held_speech()
    op.add_column("feeds", Column("absences", Text))
    op.add_column("lines", Column("ended_by", Double))


def _make_room_for_held_speech() -> None:
    op.add_column("sessions", Column("holds", Text))
    op.add_column("lines", Column("held", Text, nullable=False, server_default=""))
    op.create_table(
        "origin",
        Column("key", BigInteger, primary_key=True, autoincrement=False),
        *(Column(name, BigInteger, nullable=False) for name in ("posts", "table_oid")),
        Column("restored", Boolean, nullable=False),
        if_not_exists=True,
    )
    op.execute(
        """
        INSERT INTO pauses (scope, name, key, start, until_resumed, ended_with)
        SELECT 'stopped', name, 0, 0, FALSE, '[]' FROM endpoints WHERE stopped_by_hand
        """
    )
    op.drop_column("endpoints", "stopped_by_hand")
