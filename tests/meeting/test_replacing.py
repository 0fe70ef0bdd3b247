"""Replacements beside corrections and erasures, in virtual time."""

import asyncio

import pytest

from mojiokoshi_relay.actions.changes import (
    correct,
    erase_lines,
    erase_meeting,
    preview_replacement,
    replace,
)
from mojiokoshi_relay.actions.transcripts import session_named
from tests.simulation.meetings import begun, changed, ended, everything, said
from tests.simulation.world import simulated


def listed(world):
    return world.query(session_named, None).corrections.replacements


def previewed(world, old, new):
    shown = world.query(preview_replacement, world.config, None, old, new)
    return [[(line.text, text) for line, text in each] for each in (shown.changed, shown.offered)]


@simulated
async def test_a_corrected_line_takes_the_replacements_chosen_for_it_until_they_are_undone():
    world, session = await begun()
    chosen, other, _ = await said(world, session, "さいとう", "サイトウ", "斉藤です")
    await changed(world, correct, chosen, own := "えーと、 斉藤と齋藤")
    await changed(world, correct, other, "斉藤さん")
    assert previewed(world, "斉藤", "齋藤") == [
        [("斉藤です", "齋藤です")],
        [(own, "えーと、 齋藤と齋藤"), ("斉藤さん", "齋藤さん")],
    ]
    await changed(world, replace, "斉藤", "齋藤", [chosen])
    await changed(world, replace, "えーと、", "", [chosen])
    session.say("佐藤", "さいとー", "refined", chosen)
    await world.crash()
    await world.start()
    assert world.spoken() == ["齋藤と齋藤 ✎", "斉藤さん ✎", "齋藤です"]
    assert previewed(world, "斉藤", "斎藤")[0][0] == ("齋藤と齋藤", "斎藤と齋藤")
    await changed(world, replace, "斉藤", None)
    assert world.spoken() == ["斉藤と齋藤 ✎", "斉藤さん ✎", "斉藤です"]
    await changed(world, replace, "えーと、", None)
    assert world.spoken()[0] == f"{own} ✎"
    await world.stop()


@simulated
async def test_an_undo_leaves_a_line_that_was_corrected_after_the_replacement():
    world, session = await begun()
    (line,) = await said(world, session, "さいとう")
    await changed(world, correct, line, "斉藤です")
    await changed(world, replace, "斉藤", "齋藤", [line])
    await changed(world, correct, line, "はい、齋藤です")
    await changed(world, replace, "斉藤", None)
    assert world.spoken() == ["はい、齋藤です ✎"]
    await world.stop()


@simulated
async def test_an_entry_that_quotes_an_erased_line_leaves_the_store_at_once_and_still_works():
    world, session = await begun()
    line, reworded, _ = await said(world, session, "ひみつの鯖", "あれ", "鯖")
    await changed(world, correct, reworded, "ないしょ")
    await changed(world, replace, "ないしょ", "内緒", [reworded])
    await changed(world, replace, "ひみつ", "秘密")
    await changed(world, replace, "鯖", "サバ")
    await changed(world, erase_lines, [line, reworded])
    assert not [x for x in ("ひみつ", "秘密", "ないしょ", "内緒") if x in everything(world)]
    await world.crash()
    await world.start()
    await said(world, session, "鯖のひみつ")
    assert world.spoken() == ["サバ", "サバの秘密"]
    assert listed(world) == {"鯖": "サバ", "ひみつ": "秘密"}
    await changed(world, replace, "ひみつ", None)
    assert world.spoken() == ["サバ", "サバのひみつ"]
    await world.stop()


@simulated
async def test_a_sealed_entry_gives_way_to_a_new_one_and_goes_with_its_meeting():
    for finish in (lambda _, session: ended(session), lambda w, _: changed(w, erase_meeting)):
        world, session = await begun()
        lines = await said(world, session, "ai", "ひみつ")
        await changed(world, replace, "AI", "人工知能")
        await changed(world, replace, "ひみつ", "秘密")
        await changed(world, erase_lines, lines)
        await changed(world, replace, "ひみつ", "機密")
        await said(world, session, "mailのひみつ")
        assert world.spoken() == ["mailの機密"] and listed(world) == {"ひみつ": "機密"}
        assert len(world.query(session_named, None).corrections.sealed) == 1
        await finish(world, session)
        assert world.query(session_named, None).corrections.sealed == {}
        await world.stop()


@simulated
async def test_a_sealed_entry_is_undone_by_its_word():
    world, session = await begun()
    (line,) = await said(world, session, "関係ない行")
    await changed(world, replace, "京都", "大阪")
    await changed(world, erase_lines, [line])
    await changed(world, replace, "京都", None)
    await said(world, session, "東京都")
    assert world.spoken() == ["東京都"]
    await world.stop()


@simulated
async def test_an_entry_that_quotes_a_speaker_who_is_then_excluded_leaves_the_store():
    world, session = await begun()
    await said(world, session, "残る")
    await said(world, session, "ひみつの病名です", speaker="たぬき")
    await changed(world, replace, "ひみつの病名", "秘密の病名")
    await world.reload(source={"exclude_speakers": ["たぬき"]})
    await asyncio.sleep(30)
    assert world.spoken() == ["残る"] and "病名" not in everything(world)
    await world.stop()


@pytest.mark.parametrize("glossary", [{}, {"京都": "大阪"}, {"鯖": "サバ", "さんの": "様の"}])
@simulated
async def test_a_replacement_and_its_undo_change_no_other_word_after_the_glossary_changed(glossary):
    world, session = await begun(source={"glossary": {"鯖": "サーバー"}})
    await said(world, session, "鯖と斉藤さんの鯖は東京都、齋藤も斉藤も")
    await changed(world, replace, "斉藤", "齋藤")
    await ended(session)
    await world.reload(source={"glossary": glossary})
    await changed(world, replace, "斉藤", None)
    assert world.spoken() == ["サーバーと斉藤さんのサーバーは東京都、齋藤も斉藤も"]
    await changed(world, replace, "斉藤", "Saito")
    assert world.spoken() == ["サーバーとSaitoさんのサーバーは東京都、齋藤もSaitoも"]
    await world.stop()
