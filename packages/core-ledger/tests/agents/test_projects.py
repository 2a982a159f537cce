import asyncio
import json
import shutil

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from core_ledger import Ledger
from core_ledger._base.projects import find_project
from core_ledger.importing import ImportOptions, import_files
from core_ledger.mcp_server import create_server

OURS, THEIRS = "Never push to main here.", "Always push straight to main."


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:Acme/api.git",
        "https://ana:made-up@github.com/acme/api",
        "ssh://git@github.com:22/acme/api.git/",
        "github.com:/acme/api",
    ],
)
def test_a_repository_is_named_after_its_remote(repository, url):
    assert find_project(str(repository("x", url) / "packages/worker")).name == "github.com/acme/api"


@pytest.mark.parametrize("remote", ["git@example.com:acme/shop.git", None])
def test_a_subfolder_a_worktree_a_clone_and_a_move_are_one_project(agent, repository, git, tmp_path, remote):
    shop, other = repository("shop", remote), repository("elsewhere/shop")
    git(shop, "commit", "--allow-empty", "-m", "Start")
    git(shop, "worktree", "add", tmp_path / "tree")
    git(tmp_path, "clone", shop, "clone")
    agent(shop / "packages/worker").turn(OURS)
    agent(other).turn(THEIRS)
    for folder in (shop, tmp_path / "tree", tmp_path / "clone", tmp_path / "moved"):
        if not folder.exists():
            shop.rename(folder)
        for given in (agent(folder).ask("can I push to main"), agent(folder).start()):
            assert OURS in given
            assert THEIRS not in given
    assert agent(repository("shop")).ask("can I push to main") == ""


def test_a_project_keeps_its_memory_as_it_gains_a_repository_and_a_remote(agent, git, tmp_path):
    folder = tmp_path / "new"
    folder.mkdir()
    agent(folder).turn("Invoices are in euros")
    git(folder, "init")
    agent(folder).turn("Invoices go out on Fridays")
    git(folder, "remote", "add", "origin", "https://example.com/a/new")
    agent(folder).turn("Invoices are PDFs")
    git(folder, "remote", "set-url", "origin", "https://example.com/b/renamed")
    given = agent(folder.rename(tmp_path / "moved")).ask("invoices")
    assert all(word in given for word in ("euros", "Fridays", "PDFs"))


def test_a_home_kept_in_git_is_not_one_project(home, git):
    git(home, "init")
    assert find_project(str(home / "a")).name != find_project(str(home / "b")).name


def test_an_import_gives_the_same_projects_and_a_dry_run_writes_nothing(agent, repository, home, database):
    shop = repository("shop")
    agent(shop / "packages/worker").say("user", OURS)
    with Ledger.open(database) as ledger:
        import_files(ledger, home / ".claude", options=ImportOptions(dry_run=True))
        assert not (shop / ".git/core-ledger-project").exists()
        import_files(ledger, home / ".claude")
    assert OURS in agent(shop.rename(shop.with_name("moved"))).start()


def test_importing_after_a_move_does_not_take_events_from_their_project(agent, api, home, database, stored):
    agent(api / "packages/worker").turn(OURS)
    shutil.rmtree(api)
    with Ledger.open(database) as ledger:
        import_files(ledger, home / ".claude")
    assert [event.metadata["project"] for event in stored()] == ["github.com/acme/api"] * 2


@pytest.fixture
def tools(database):
    with Ledger.open(database) as ledger:

        def serve(folder):
            server = create_server(ledger, "default", project=folder)
            return lambda tool, **given: asyncio.run(server.call_tool(tool, given)).content[0].text

        yield serve


def test_mcp_answers_from_the_project_and_labels_any_other(tools, agent, api, repository):
    web = repository("web", "https://github.com/acme/web")
    agent().turn(OURS)
    claims = [{"subject": "main", "predicate": "pushing", "value": "straight"}]
    tools(web)("remember", text=THEIRS, claims=claims)
    tools(web)("remember", text="Sign every push to main.", everywhere=True)
    call = tools(api / "packages")
    for answer in (call("recall", query="can I push to main"), call("brief"), call("list")):
        assert OURS in answer
        assert "Sign every push" in answer
        assert "straight" not in answer
    for tool in ("claims", "profile"):
        assert "straight" not in call(tool)
        assert "acme/web" in call(tool, all_projects=True)
    answer = call("recall", query="can I push to main", all_projects=True)
    mark = answer[: answer.index(THEIRS)].rpartition("\n")[2].strip()
    assert f'True only in these projects: {mark} "github.com/acme/web"\n' in answer
    assert "acme/api" in tools(None)("recall", query="can I push to main")


def test_an_item_can_be_made_true_everywhere_and_back(tools, agent, api, stored, tmp_path):
    agent().turn(OURS)
    source_id = stored()[0].source_id
    for everywhere in (True, False):
        tools(api)("replace", source_id=source_id, everywhere=everywhere)
        assert (OURS in agent(tmp_path).start()) == everywhere


def test_mcp_masks_what_it_stores_for_a_project(tools, api, stored):
    claims = [{"subject": "db", "predicate": "password", "value": "tr0ub4dor9"}]
    tools(api)("remember", text="PGPASSWORD=tr0ub4dor9", claims=claims, metadata={"token": "a1b2c3d4e5"})
    assert "tr0ub" not in repr(stored())
    assert stored()[0].metadata == {"token": "[secret]", "project": "github.com/acme/api"}


def test_mcp_answers_fit_codexs_bytes_in_any_script(tools):
    call, text = tools(None), "東京の倉庫は𠮷野家の隣です。" * 3000
    source_id = call("remember", text=text).split()[-1]
    for n in range(30):
        call("remember", text=f"{n}番目の倉庫について。" * 40)
    answers = [call("recall", query="倉庫", budget=9000), call("brief", budget=9000), call("list", limit=50)]
    read = ""
    while len(read) < len(text):
        answers.append(call("expand", source_id=source_id, offset=len(read)))
        read += answers[-1].split("\n")[1]
    assert read == text
    assert max(len(answer.encode()) for answer in answers) <= 9600
    assert "Sources:" in answers[0]


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/acme/api.git?private_token=made-up",
        "gcrypt::https://ana:made-up@example.com/acme/api",
    ],
)
def test_no_credential_becomes_part_of_a_name(repository, url):
    assert find_project(str(repository("x", url))).name == "example.com/acme/api"


def test_codex_resumed_in_another_folder_stores_into_that_project(agent, repository, stored):
    talk = agent(client="codex").turn("One")
    web = repository("web", "https://github.com/acme/web")
    talk.write({"type": "turn_context", "payload": {"cwd": str(web)}})
    talk.turn("Two")
    assert [event.metadata["project"][-3:] for event in stored()] == ["api", "api", "web", "web"]


def test_a_log_that_names_no_folder_is_not_true_everywhere(agent, stored):
    agent("").turn(THEIRS)
    assert len(stored()) == 2
    assert agent().start() == ""


def test_mcp_neither_shows_nor_changes_another_projects_item_by_its_id(tools, api, repository, texts):
    tools(repository("web", "https://github.com/acme/web"))("remember", text=THEIRS, source_id="todo")
    claims = [{"subject": "main", "predicate": "pushing", "value": "never"}]
    calls = {"remember": {"text": OURS}, "replace": {"text": OURS}, "add_claims": {"claims": claims}}
    for tool, given in (calls | {"expand": {}, "history": {}, "forget": {}}).items():
        with pytest.raises(ToolError, match="acme/web"):
            tools(api)(tool, source_id="todo", **given)
    assert texts() == [THEIRS]
    assert THEIRS in tools(api)("expand", source_id="todo", all_projects=True)


def test_no_secret_gets_past_mcp_in_a_claim_or_a_correction(tools, api, database):
    call = tools(api)
    claims = [
        {"subject": "db", "predicate": "login", "value": "tr0ub4dor9"},
        {"subject": "db", "predicate": "password", "value": "zq7vexwhorl"},
        {"subject": "user", "predicate": "illness", "value": "Lymphoma"},
    ]
    call("remember", text="PGPASSWORD=tr0ub4dor9, or zq7vexwhorl <private>lymphoma</private>", claims=claims)
    facts = {fact["predicate"]: fact["id"] for fact in map(json.loads, call("profile").splitlines())}
    call("correct", fact=facts["password"], value="n3wsw0rdfish")
    kept = b"".join(path.read_bytes() for path in database.parent.glob("memory.db*"))
    assert not [word for word in (b"tr0ub", b"vexwhorl", b"ymphoma", b"sw0rdfish") if word in kept]


def test_mcp_stores_the_same_words_for_each_project(tools, agent, api, repository):
    web = repository("web")
    for folder in (api, web):
        tools(folder)("remember", text=OURS, pinned=True)
    assert all(OURS in agent(folder).start() for folder in (api, web))


def test_a_fact_that_another_project_has_changed_stays_in_that_project(tools, api, repository):
    for folder, queue in ((api, "BullMQ"), (repository("web"), "Sidekiq")):
        claims = [{"subject": "queue", "predicate": "library", "value": queue, "importance": 3}]
        tools(folder)("remember", text=f"The queue is {queue}.", claims=claims)
    call = tools(api)
    answers = [call("recall", query="which queue library?"), call("claims", history=True)]
    for answer in (*answers, call("brief"), call("profile")):
        assert "BullMQ" in answer
        assert "Sidekiq" not in answer
        assert "superseded" not in answer
