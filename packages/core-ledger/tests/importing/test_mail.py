import mailbox
from email.message import EmailMessage

import pytest


def mail(number, text, subject="Ferry", subtype="plain", charset="utf-8", **headers):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = (
        "Zoë Brae <zoe@example.org>",
        "al@example.org",
        subject,
    )
    message["Date"], message["Message-ID"] = (
        f"Mon, 02 Mar 2026 09:0{number}:00 +0100",
        f"<m{number}@example.org>",
    )
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(text, subtype=subtype, charset=charset, cte="8bit")
    return message


@pytest.mark.parametrize("name", ["a.eml", "saved"])
@pytest.mark.parametrize("charset", ["utf-8", "koi8-r"])
def test_a_mail_is_read_in_its_own_encoding_without_its_attachments(load, name, charset):
    message = mail(1, "Паром в девять.", "Паром", charset=charset)
    message.add_attachment("a private key", filename="key.txt")
    assert load(name, bytes(message).replace(b"\n", b"\r\n")).notes == []
    assert (load.said, load.times) == ([("Zoë Brae", "Паром\n\nПаром в девять.")], ["2026-03-02T08:01:00"])


@pytest.mark.parametrize(
    ("reply", "subtype"),
    [
        ("Good.\n\nOn 2 March 2026, Zoë wrote:\n> The code is 4417.\n> From here.\n", "plain"),
        ("Good.\n\n-----Original Message-----\nFrom: Zoë\n\nThe code is 4417.", "plain"),
        ("Good.\n\nVon: Zoë\nGesendet: 2.3.2026 09:01\nAn: Al\n\nThe code is 4417.", "plain"),
        ('<p>Good.<div class="gmail_quote">Zoë:<blockquote>The code is 4417.</blockquote></div>', "html"),
    ],
)
def test_a_thread_is_a_session_and_no_reply_keeps_a_forgotten_mail(load, reply, subtype):
    box = mailbox.mbox(load.folder / "All.mbox")
    box.add(mail(1, "The code is 4417.\nFrom here it is a mile."))
    box.add(mail(2, reply, "Re: Ferry", subtype, In_Reply_To="<m1@example.org>"))
    box.add(mail(3, "You have won.", X_Gmail_Labels="Spam,Unread"))
    box.add(mail(4, "> As they say.", "Fwd: Tide", References="<m0@example.org>"))
    box.close()
    load.path("")
    assert load.texts[0].endswith("\nFrom here it is a mile.")
    assert [event.session for event in load.events] == ["m1@example.org"] * 2 + ["m0@example.org"]
    load.ledger.forget("default", source_id=load.events[0].source_id)
    load.path("")
    load("one.eml", bytes(mail(1, "The code is 4417.")))
    assert load.texts == ["Re: Ferry\n\nGood.", "Fwd: Tide\n\n> As they say."]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_mail_that_cannot_be_decoded_costs_only_itself(load, line_end):
    envelope = b"From zoe Mon Mar  2 09:00:00 2026\nSubject: Hi\n\n"
    box = (envelope + b"caf\xe9\n\n" + envelope + b"tea\n").replace(b"\n", line_end)
    assert [refusal.place for refusal in load("Inbox", box).refusals] == ["mail 1"]
    load("Inbox", box, encoding="cp1252")
    assert load.texts == ["Hi\n\ntea", "Hi\n\ncafé"]


@pytest.mark.parametrize(
    "own",
    [
        "I paid 40 euros.",
        "See you in 2027",
        "Sure.\nWhere: Room 4\nWhen: 3 March 2026 10:30\nBring: a laptop",
        "From: Oban\nLeaves: 10:30\nTo: Mull",
    ],
)
@pytest.mark.parametrize("wrap", [" ", "\n"])
def test_a_reply_keeps_its_own_words(load, own, wrap):
    quoted = f"On 2 March 2026, Zoë <{wrap}zoe7@example.org> wrote:\n> Did you?\n"
    load("a.eml", bytes(mail(1, f"{own}\n{quoted}", "Re: Ferry")))
    assert load.texts == [f"Re: Ferry\n\n{own}"]


def test_text_on_both_sides_of_a_picture_is_kept_once(load):
    message = mail(1, "Before.")
    message.add_alternative("<p>Before.", subtype="html")
    message.add_attachment(b"PNG", maintype="image", subtype="png", disposition="inline")
    message.add_attachment("After.", disposition="inline")
    load("a.eml", bytes(message))
    assert load.texts == ["Ferry\n\nBefore.\n\nAfter."]


@pytest.mark.parametrize("envelope", ["From ", "From - Mon Mar 02 09:00:00 2026"])
@pytest.mark.parametrize("name", ["Inbox.mbox", "Inbox.mbox/mbox"])
def test_boxes_as_thunderbird_and_apple_mail_save_them(load, name, envelope):
    texts = {"0001": "From Monday we open at 9:30.", "0009": "Deleted.", "0000": "Unread."}
    mails = (
        f"{envelope}\nX-Mozilla-Status: {flags}\nSubject: Hi\n\n{text}\n\n" for flags, text in texts.items()
    )
    load.write({name: "".join(mails)})
    assert load.path("").refusals == []
    assert load.texts == ["Hi\n\nFrom Monday we open at 9:30.", "Hi\n\nUnread."]
