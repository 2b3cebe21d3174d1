from datetime import timedelta

from tests.helpers import refused, texts


def test_a_focus_is_set_replaced_read_and_cleared_and_leads_the_brief(memory):
    memory.remember("A pinned rule", pinned=True)
    memory.focus("Billing")
    focus = memory.focus("The search page", hours=2).focus
    assert focus.expires_at - focus.at == timedelta(hours=2)
    assert (memory.focus().focus, memory.focus(space="personal/other").focus) == (focus, None)
    assert memory.brief().ids[0] == focus.id and "Billing" not in memory.brief().text
    assert memory.focus(clear=True).changed and not memory.focus(clear=True).changed
    assert memory.focus().focus is None and "focus" not in memory.brief().text
    with refused("invalid_argument"):
        memory.focus("x", clear=True)


def test_an_expired_focus_is_never_current(memory):
    memory.focus("Billing", expires_at="2020-01-01")
    assert (memory.focus().focus, memory.brief().text, texts(memory.recall("billing"))) == (None, "", [])
