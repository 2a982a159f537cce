"""All inputs here are model-written."""

import io
import zipfile

import pytest

STAMPS = {
    "en-US": "11/23/25, 9:05\u202fPM - ",
    "en-GB": "23/11/2025, 21:05 - ",
    "es": "23/11/25, 9:05\u00a0p.\u00a0m. - ",
    "de": "23.11.25, 9:05 abends - ",
    "nl": "23-11-2025 21:05 - ",
    "fi": "23.11.2025 klo 21.05 - ",
    "fr-CA": "2025-11-23, 21 h 05 - ",
    "bg": "23.11.25 г., 21:05 ч. - ",
    "ko": "2025. 11. 23. 오후 9:05 - ",
    "zh": "2025/11/23 晚上9:05 - ",
    "ar": "\u200f٢٣\u200f/١١\u200f/٢٠٢٥، ٩:٠٥ م - ",
    "fa": "۱۴۰۴/۹/۲،\u200f ۲۱:۰۵ - ",
    "th": "[23/11/68 BE, 21:05:00] ",
    "iOS": "[23.11.25, 21:05:00] ",
    "iOS 12-hour": "[11/23/25, 9:05:00\u202fPM] ",
    "early iOS": "23.11.25 21.05.00: ",
}


@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
def test_whatsapp_in_any_locale(load, stamp):
    summary = load(
        "export.txt", f"{stamp}Ruta: Note: bring rope\r\n\r\nand chalk\r\n{stamp}Idris: Will do\r\n"
    )
    assert summary.formats == {"whatsapp": 1}
    assert load.said == [("Ruta", "Note: bring rope\n\nand chalk"), ("Idris", "Will do")]
    assert load.times == ["2025-11-23T21:05:00"] * 2


def android(*lines, day="23/11/2025"):
    return "".join(f"{day}, 10:{minute:02} - {line}\n" for minute, line in enumerate(lines))


def test_whatsapp_leaves_out_the_apps_own_words(load):
    lines = android(
        "Les messages sont chiffrés.",
        'Ruta a renommé le groupe en "Sortie: falaise"',
        "Ruta: <Médias omis>",
        "Ruta: IMG-20251123-WA0004.jpg (fichier joint)\nLa paroi",
        "Idris: Ce message a été supprimé",
        "Idris: À midi <Ce message a été modifié>",
        "Idris: <div>",
        "Idris: elle a écrit\n[22/11/2025, 08:00:00] Ruta: demain",
    )
    load("Discussion WhatsApp.txt", lines)
    assert load.texts == ["La paroi", "À midi", "<div>", "elle a écrit\n[22/11/2025, 08:00:00] Ruta: demain"]


def test_whatsapp_from_ios_is_named_after_its_zip(load):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("00000007-minutes.txt", "An attachment")
        archive.writestr(
            "_chat.txt",
            "[23.11.25, 10:00:00] Crag: \u200eRuta hat die Gruppe erstellt.\r\n"
            "\u200e[23.11.25, 10:01:00] Ruta: \u200eBild weggelassen\r\n"
            "\u200e[23.11.25, 10:02:00] ~\u202fIdris: Oben! \u200e<Anhang: 00000008-PHOTO.jpg>\r\n",
        )
    load("WhatsApp Chat - Crag (2).zip", packed.getvalue())
    assert [(e.session, e.speaker, e.text) for e in load.events] == [
        ("WhatsApp Chat - Crag", "Idris", "Oben!")
    ]


@pytest.mark.parametrize(
    ("days", "first"),
    [
        (["03/04/25", "13/04/25"], "2025-04-03"),
        (["03/04/25", "02/05/25"], "2025-04-03"),
        (["03/04/25", "04/02/25"], "2025-03-04"),
        (["25/03/11", "25/03/14", "25/04/20"], "2025-03-11"),
    ],
)
def test_whatsapp_learns_the_order_from_days_that_exist_and_run_forwards(load, days, first):
    load("a.txt", "".join(android("Ruta: hi", day=day) for day in days))
    assert load.times[0][:10] == first


def test_whatsapp_asks_where_the_order_is_open(load):
    chat = android("Ruta: hi", day="03/04/25")
    assert "--date-order" in load("a.txt", chat).refusals[0].reason
    assert load("a.txt", chat, date_order="mdy").first_day == "2025-03-04"


def test_a_whatsapp_chat_goes_on_under_any_name_and_a_broadcast_stays_in_each(load):
    lines = ["Me: Happy new year", "Ruta: ok", "Ruta: Climb on Sunday?", "Me: Yes", "Ruta: ok"]
    load("Chat with Ruta.txt", android(*lines[:4]))
    for stored in (2, 0):
        assert load("Chat with Idris.txt", android(lines[0], "Idris: You too")).stored == stored
    assert load("renamed.txt", android(*lines)).stored == 1
    assert [e.session for e in load.events].count("Chat with Ruta") == 5


def test_naming_the_zone_later_corrects_a_whatsapp_chat(load):
    chat = android("Ruta: one", "Idris: two")
    load("a.txt", chat)
    assert load("a.txt", chat, timezone="Asia/Tokyo").updated == 2
    assert [e.occurred_at.isoformat() for e in load.events][:1] == ["2025-11-23T10:00:00+09:00"]


def test_a_diary_is_no_whatsapp_chat(load):
    assert load("a.txt", android("Woke late", "Ran", "Lunch: soup", "Read", "Slept")).formats == {"text": 1}


def telegram(chat_id, *texts):
    messages = [{"id": 0, "type": "service", "actor_id": "user1", "date": "2025-05-01T11:00:00", "text": ""}]
    for number, text in enumerate(texts, 1):
        times = {"date": "2025-05-01T12:00:00", "date_unixtime": "1746090000"}
        messages.append({"id": number, "type": "message", "from": "Oksana", "text": text} | times)
    return {"name": f"Chat {chat_id}", "type": "personal_chat", "messages": messages, "id": chat_id}


def test_a_telegram_account_has_a_session_a_chat_and_keeps_the_offset(load):
    account = {
        "about": "Your Telegram data",
        "contacts": {"list": [{"first_name": "A"}] * 2000},
        "chats": {
            "list": [
                telegram(7, ["Buy ", {"type": "new_style", "text": "dill"}]),
                telegram(8),
                telegram(9, "b"),
            ]
        },
        "left_chats": {"list": [telegram(5, "c")]},
    }
    assert load("result.json", account).refused == 0
    assert [(e.session, e.text) for e in load.events] == [("7", "Buy dill"), ("9", "b"), ("5", "c")]
    assert load.events[0].occurred_at.isoformat() == "2025-05-01T12:00:00+03:00"
    summary = load("result.json", telegram(9, "b, edited", "d"))
    assert (summary.stored, summary.updated) == (1, 1)


def test_messenger_is_repaired_and_put_in_order_across_its_files(load):
    def part(*texts):
        escaped = [text.encode().decode("latin-1") for text in ("Sævar", *texts)]
        messages = [
            {"sender_name": escaped[0], "timestamp_ms": 1_700_000_000_000 + int(text[0]), "content": text}
            for text in escaped[1:]
        ]
        call = {"sender_name": "Al", "timestamp_ms": 1, "content": "Al called you.", "call_duration": 4}
        return {"participants": [], "messages": [*messages, call], "thread_path": "inbox/saevar_12"}

    chat = "fb/your_facebook_activity/messages/inbox/saevar_12"
    load.write({f"{chat}/message_2.json": part("4 þökk", "3 🐑"), f"{chat}/message_10.json": part("2", "1")})
    load.write({"fb/security/logins.json": [{"text": "10.0.0.1"}]})
    assert load.path("fb").refused == 0
    assert load.said == [("Sævar", text) for text in ("1", "2", "3 🐑", "4 þökk")]
    assert {event.session for event in load.events} == {"saevar_12"}


def test_slack_has_names_in_place_of_ids_zipped_or_not(load):
    def said(second, text, **fields):
        return {"type": "message", "user": "U1", "ts": f"170000000{second}.000200", "text": text} | fields

    day = [
        said(0, "<@U1> has joined", subtype="channel_join"),
        said(1, "<@W2> see <#C1> &amp;lt; <https://a.example|the plan> <!here> &lt;@U1&gt;"),
        said(2, "", user=None, subtype="bot_message", username="ci", attachments=[{"fallback": "Built"}]),
    ]
    users = [{"id": "U1", "name": "wen", "profile": {"real_name": "Wen Li"}}, {"id": "W2", "name": "tau"}]
    files = {"users.json": users, "channels.json": [{"id": "C1", "name": "ops"}], "ops/2023-11-14.json": day}
    load.write({f"slack/{name}": content for name, content in files.items()})
    with zipfile.ZipFile(load.folder / "slack.zip", "w") as archive:
        for name in files:
            archive.write(load.folder / "slack" / name, name)
    summary = load.path("slack.zip", "slack", "slack/ops")
    assert (summary.stored, summary.updated, summary.refused) == (2, 0, 0)
    assert load.said == [
        ("Wen Li", "@tau see #ops &lt; the plan (https://a.example) @here <@U1>"),
        ("ci", "Built"),
    ]
    assert {event.session for event in load.events} == {"ops"}
