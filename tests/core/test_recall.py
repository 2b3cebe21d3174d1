from datetime import UTC, datetime, timedelta

import pytest

from tests.helpers import note, only_sqlite, refused, said, small_talk, texts

PARAPHRASES = {
    "The dentist appointment is on the ninth at noon": "when am I getting my teeth checked?",
    "Production logs are kept for ninety days": "what is the retention period of server logging?",
    "Noor prefers window seats on flights": "where does she like to sit on a plane?",
    "The spare house key is under the blue flowerpot": "how do I get in if I am locked out of my home?",
    "Our accountant files the tax return in April": "who handles the yearly declaration to the revenue office?",
    "Pull requests need two approvals before merging": "how many people must approve a PR?",
    "Grandfather takes insulin before every meal": "which diabetes medicine does grandpa use?",
    "The warehouse alarm is armed at ten each night": "when does the security system in the depot switch on?",
    "Customers get a refund within fourteen days": "what is our money-back policy?",
    "The laptop battery drains in under an hour": "why does my computer keep running out of power?",
}


def test_ten_notes_among_600_turns_are_each_in_the_top_3_by_a_paraphrase(memory):
    for number, (session, text) in enumerate(zip(small_talk(600), [*PARAPHRASES, *[None] * 10], strict=True)):
        memory.capture(session, session=str(number))
        if text:
            memory.remember(text)
    memory.index()
    assert [text for text, query in PARAPHRASES.items() if text not in texts(memory.recall(query, limit=3))] == []
    assert texts(memory.recall("the boiling point of tungsten")) == []


@only_sqlite
def test_an_answer_is_found_through_the_question_before_it(memory):
    for number, session in enumerate(small_talk(60)):
        memory.capture(session, session=str(number))
    memory.capture(
        [said("Which port does the billing service listen on?"), said("8443, since last spring.", "assistant")],
        session="x",
    )
    assert "8443, since last spring." in texts(memory.recall("billing service port", limit=2))


@only_sqlite
def test_a_named_speaker_and_a_named_month_are_preferred(memory):
    for name, at in (("Ines", "2024-03-05"), ("Tomas", "2024-03-06"), ("Tomas", "2024-08-09"), ("Ines", "2024-08-10")):
        memory.capture([said(f"I went sailing with crew {at[-1]}", name=name, at=at)], session=at)
    for query, day in (("When did Tomas go sailing in March 2024?", 6), ("Did Ines go sailing in August?", 10)):
        assert memory.recall(query).hits[0].at.day == day


@only_sqlite
def test_nothing_is_returned_when_nothing_is_relevant(memory):
    for text in PARAPHRASES:
        memory.remember(text)
    for mode in ("hybrid", "keyword"):
        assert texts(memory.recall("medieval falconry techniques", mode=mode)) == []
    assert texts(memory.recall("insulin")) == ["Grandfather takes insulin before every meal"]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我们周五发布新版本", "发布"),
        ("私は猫が好きです", "猫"),
        ("Мы купили новую машину", "машина"),
        ("मैंने नई किताब खरीदी", "किताब"),
        ("Meet at the Café Zoë", "cafe zoe"),
        ("She bought a kayak", "buying kayaks"),
        ("Call parseHTTPResponse first", "http response"),
        ("Set max_retry_count to 3", "maxRetryCount"),
        ("Please don't rebase", "don't"),
        ("A multi-agent design", "multi-agent"),
        ("See notes.md", "notes.md"),
        ("Code lives in src/app", "src/app"),
        ("The engine is in C++", "C++"),
        ("To be or not to be", "to be or not"),
    ],
)
def test_keywords_work_across_scripts_and_punctuation(memory, text, query):
    memory.remember("Plain C code with unrelated words")
    memory.remember(text)
    assert texts(memory.recall(query, mode="keyword")) == [text]


@pytest.mark.parametrize(
    "query",
    [
        "",
        " ",
        "a AND",
        '"',
        "*",
        "NEAR(a b",
        "'; DROP TABLE records;--",
        "\ud83d",
        "\0",
        "%",
        "_",
        "on 31 February 2023",
        "2023-99",
        "́",
    ],
)
def test_any_string_is_a_valid_query(memory, query):
    memory.remember("Something to search")
    assert len(memory.recall(query).hits) <= 1


def test_a_common_term_still_counts_for_an_old_record(opened, db):
    memory = opened(db, model="/no/model")
    memory.capture([said("The walrus report is late"), said("The walrus swims so well")], session="a")
    memory.capture([said(f"report {i}") for i in range(2100)] + [said(f"other {i}") for i in range(900)], session="b")
    first = memory.recall("walrus report", mode="keyword", explain=True).hits[:2]
    assert [hit.text for hit in first] == ["The walrus report is late", "The walrus swims so well"]
    assert first[0].explain["keywords"] > first[1].explain["keywords"]


def test_a_read_covers_descendants_and_no_other_space(memory):
    for space in ("acme", "acme/api", "acme/api/v1", "acme/api-v2", "acme2", "personal"):
        memory.remember("The heron nests here", space=space, data={"space": space})

    def found(space):
        return {hit.space for hit in memory.recall("heron", space=space).hits}

    assert found("acme/api") == {"acme/api", "acme/api/v1"}
    assert found(["acme2", "acme/api/v1"]) == {"acme2", "acme/api/v1"}
    assert (found(None), len(found("acme")), len(found("/"))) == ({"personal"}, 4, 6)


def test_tool_and_service_text_is_found_only_when_named(memory):
    memory.capture([said("You are a helpful walrus", "system"), said("walrus: not found", "tool")])
    assert (texts(memory.recall("walrus")), memory.brief().text) == ([], "")
    assert texts(memory.recall("walrus", origins=["tool"])) == ["walrus: not found"]


@only_sqlite
def test_the_same_words_take_one_slot(memory):
    ids = {note(memory, text) for text in ("Use pnpm here", "use pnpm here.")}
    (hit,) = memory.recall("pnpm").hits
    assert {hit.id, *hit.duplicates} == ids


@only_sqlite
def test_a_paraphrase_with_no_shared_word_is_found_and_weak_hits_do_not_come_along(memory):
    memory.remember("Staging runs Postgres 16")
    assert texts(memory.recall("which database do we use?")) == ["Staging runs Postgres 16"]
    for text in (*PARAPHRASES, "I live in Leeds"):
        memory.remember(text)
    assert texts(memory.recall("Where do I live?")) == ["I live in Leeds"]


def test_a_date_in_the_query_brings_its_own_candidates(memory):
    for days in range(20, 80):
        memory.remember(f"Worked on report {days}", at=datetime.now(UTC) - timedelta(days))
    memory.remember("Fixed the flaky login test", at=datetime.now(UTC) - timedelta(1))
    memory.index()
    assert memory.recall("what did I work on yesterday?").hits[0].text == "Fixed the flaky login test"


@only_sqlite
def test_an_english_model_does_not_judge_other_scripts(memory):
    for text in ("Кошка спит на диване", "我喜欢吃苹果", "I like 🍕"):
        memory.remember(text)
    for query in ("пароль от сервера", "数据库密码", "🚀"):
        found = memory.recall(query)
        assert (texts(found), found.mode) == ([], "keyword") and "script" in found.degraded[0]


@only_sqlite
def test_repeats_do_not_crowd_out_other_answers(memory):
    for day in range(1, 100):
        memory.capture([said("Run the linter")], session=str(day))
    memory.remember("The linter that we settled on in the end, after a long debate, is called ruff")
    assert len(memory.recall("run the linter").hits) == 2


def test_a_long_text_is_searchable_throughout_and_shows_the_passage(memory):
    filler = "".join(f"Paragraph {i} is about quarterly planning and little else.\n\n" for i in range(400))
    text = filler + "The spare key is hidden under the blue flowerpot, left of the porch. " * 6 + "\n\n" + filler
    memory.remember(text)
    for query, mode in (("flowerpot", "keyword"), ("where do we hide the extra door key?", "hybrid")):
        (hit,) = memory.recall(query, mode=mode).hits
        assert "flowerpot" in hit.passage and len(hit.passage) <= 700
        assert (hit.text, hit.partial) == (text, True)
        assert memory.get(hit.id, offset=hit.offset).record.text.startswith(hit.passage)


@only_sqlite
@pytest.mark.parametrize("budget", [0, 10, 45, 120, 400])
def test_the_budget_is_obeyed(memory, budget):
    for i in range(10):
        memory.remember(f"Walrus fact {i}: " + "it eats clams and rests on the ice. " * 40)
    for result in (memory.recall("walrus", budget=budget), memory.brief(budget=budget)):
        assert result.truncated and result.tokens <= budget
        assert (result.tokens > 0) == (budget >= 45)
    assert sum(map(len, texts(memory.recall("walrus", budget=budget)))) / 4 <= budget


def test_a_match_on_an_old_version_gives_its_live_successor(memory):
    old = note(memory, "We host on Heroku")
    new = memory.revise(memory.revise(old, "We moved to Render").record.id, "Everything runs at Hetzner").record.id
    assert [(hit.id, hit.via) for hit in memory.recall("Heroku", mode="keyword").hits] == [(new, old)]
    assert [(hit.id, hit.standing) for hit in memory.recall("Heroku", mode="keyword", history=True).hits] == [
        (old, "superseded")
    ]
    memory.forget(new)
    assert texts(memory.recall("Heroku")) == []


def test_as_of_answers_as_of_then(memory):
    memory.remember("The office is in Oslo", key="office", at="2023-01-01")
    memory.remember("The office is in Bergen", key="office", at="2024-01-01")
    answers = [texts(memory.recall("office", as_of=when)) for when in ("2022-06-01", "2023-06-01", "2024-06-01", None)]
    assert answers == [[], ["The office is in Oslo"], ["The office is in Bergen"], ["The office is in Bergen"]]


def test_supersession_never_leaves_two_answers_for_one_time(memory):
    memory.remember("The office is in Bergen", key="office", at="2025-01-01")
    memory.remember("The office is in Tromso", key="office", at="2020-01-01")
    assert texts(memory.recall("office", as_of="2025-06-01")) == ["The office is in Bergen"]
    with refused("invalid_argument", "not true yet"):
        memory.remember("The office is on Mars", key="office", valid_from="2099-01-01")


@only_sqlite
def test_a_brief_leads_with_pinned_then_important_then_recent(memory):
    memory.remember("Pinned rule", pinned=True, at="2020-01-01")
    memory.remember("Important rule", priority=9, at="2021-01-01")
    memory.remember("Older note", at="2022-01-01")
    memory.remember("Newer note", at="2023-01-01")
    memory.forget(note(memory, "Forgotten note", pinned=True))
    memory.capture([said("We talked about the roadmap"), said("ok")])
    brief = memory.brief()
    assert [memory.get(id).record.text for id in brief.ids] == [
        "Pinned rule", "Important rule", "Newer note", "Older note", "We talked about the roadmap",
    ]  # fmt: skip
    assert not brief.truncated and "Pinned rule" in brief.text
    assert memory.brief(budget=40).ids == brief.ids[:1]


def test_among_many_notes_on_one_thing_what_sets_them_apart_decides(memory):
    for number in range(60):
        memory.remember(f"The tide monitor has widget {number}", title="Tide monitor")
    wanted = note(memory, "For the tide monitor, we rent servers from a hosting company in Finland and pay monthly")
    memory.index()
    best = memory.recall("which cloud is the tide monitor on?", explain=True).hits[0]
    assert best.id == wanted and best.explain["unlike_its_crowd"] > 0
