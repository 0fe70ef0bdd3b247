"""Pauses with a scope, held speech, and a mark by which a restored backup is noticed."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """New tables may exist already: `pg_restore --clean` leaves those that its dump lacks."""
