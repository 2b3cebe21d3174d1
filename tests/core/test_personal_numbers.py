import pytest

from tests.helpers import everything_stored, note, only_sqlite, said

MASKED = [
    "4111111111111111", "4111 1111 1111 1111", "5500-0000-0000-0004", "3782 822463 10005",
    "DE89 3704 0044 0532 0130 00", "gb82west12345698765432", "536-22-1234", "AB 12 34 56 C", "12345678Z",
    "RSSMRA85T10A562S", "390.533.447-05", "12.345.678-Z", "４１１１１１１１１１１１１１１１", "4111 1111\n1111 1111",
]  # fmt: skip
KEPT = [
    "4111 1111 1111 1112", "DE88 3704 0044 0532 0130 00", "000-12-3456", "1767225600000", "+44 20 7946 0958",
    "order id 111222333", "2026-12-31", "0.4111111111111111", "12345678A", "9f4111111111111111ab",
]  # fmt: skip


@pytest.fixture
def masking(memory):
    memory.policy_set(space="/", mask=["card"])
    memory.policy_set(space="personal", mask=["iban", "national_id"])
    return memory


@only_sqlite
def test_numbers_are_masked_by_their_checksum(masking):
    def stored(number):
        return masking.remember(f"It is {number} 12/29 as agreed.").record.text

    assert {number: stored(number) for number in MASKED} == dict.fromkeys(MASKED, "It is [redacted] 12/29 as agreed.")
    assert [number for number in KEPT if number not in stored(number)] == []
    assert masking.remember("My SSN is 536221234").record.text == "My SSN is [redacted]"


def test_masking_holds_wherever_words_are_stored_in_its_spaces(masking, db):
    card = MASKED[0]
    masking.capture([said(f"卡号{card}", data={"card": int(card)})])
    masking.forget(note(masking, "Paid", title=card, tags=[card]), reason=f"It had {card}")
    assert card not in everything_stored(db)
    assert MASKED[4] in masking.remember(MASKED[4], space="other").record.text
    assert masking.policy_get().fields["mask"].value == ["card", "iban", "national_id"]
