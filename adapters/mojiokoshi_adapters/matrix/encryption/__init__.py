"""End-to-end encryption, as a device that only sends. Imported late: vodozemac may be missing.

`outbox` is the way in. Our own keys are in the store (`device`). Olm sessions (`readers`) and the
Megolm session (`room_key`) live in memory and begin anew at each opening, so no crash, takeover or
restored backup can use a ratchet position twice.
"""
