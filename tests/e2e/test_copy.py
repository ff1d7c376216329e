"""What goes into a copy of the project, and what comes back from it."""

import re

import pytest

from lab.git import COMMIT, NEW_REPOSITORY, Repository, listing
from lab.marks import on, on_both
from lab.replies import bash, calls, say

COPY = ("--mount", "copy")
SURVEY = "find . -mindepth 1 -printf '%p %y %m %l\\n' -type f -printf '%s %T@\\n' | LC_ALL=C sort"


def changes_of(hutch, *scripts, options=COPY):
    """Runs each script as a call of its own."""
    hutch.model.script(*(calls(bash(script)) for script in scripts), say("Done."))
    outcome = hutch.run(*options)
    assert outcome.code == 0, outcome
    return {change["path"]: change["kind"] for change in outcome.json["changes"]}, outcome.err


@on_both
def test_a_copy_holds_what_a_mount_shows_and_leaves_the_host_alone(hutch):
    hutch.on_host("""
        mkdir -p src/empty build locked; echo build >.gitignore; echo .env >>.gitignore
        echo key >.env; echo object >build/a.o; head -c 300000 /dev/urandom >src/large
        echo run >'src/a b'; chmod 751 'src/a b'; ln -s /nowhere link; touch "$(printf '\\377')"
        echo x >locked/x; chmod 555 locked; touch -d 2001-02-03 src/* build/a.o""")
    before = hutch.sh(SURVEY).stdout
    assert hutch.sh(SURVEY, *COPY).stdout == before
    script = f"cd {hutch.project} && stat -f -c %T . && cat .env && rm -r src build .env"
    kind, key = hutch.sh(script, *COPY).out.split()
    assert (kind != "tmpfs", key) == (True, "key")
    assert hutch.sh(SURVEY).stdout == before
    hutch.on_host("chmod 755 locked")


@on("native-user", "kubernetes")
def test_only_what_a_snapshot_stores_comes_back(hutch):
    hutch.on_host("""
        mkdir -p folder/sub build shut/sub; echo build >.gitignore; echo old >build/a.o
        touch folder/sub/a file gone same mode shut/sub/a shut/b; echo 1 >edited
        touch -d 2001-02-03 edited""")
    changes, _ = changes_of(
        hutch,
        "echo 2 >edited; touch -d 2001-02-03 edited; touch same; chmod +x mode; chmod 0 shut",
        "rm -r folder file gone; mkdir file; echo new | tee file/a >folder; mkfifo fifo",
        "rm /.hutch/run/inventory-*; chmod 755 shut; rm shut/b",
        ": >.gitignore; echo new | tee build/a.o >build/b.o",
    )
    modified = {".gitignore", "edited", "mode"}
    assert {path for path, kind in changes.items() if kind == "modified"} >= modified
    assert not {"same", "fifo", "build/a.o", "build/b.o"} & changes.keys()
    assert hutch("apply").code == 0
    assert listing(hutch.project) == [
        *(".gitignore", "build", "build/a.o", "edited", "file", "file/a", "folder", "mode"),
        *("same", "shut", "shut/sub", "shut/sub/a"),
    ]
    assert (hutch.read("edited"), hutch.read("build/a.o")) == (b"2\n", b"old\n")


@on("docker-root")
def test_what_shuts_out_its_owner_comes_back_with_its_mode(hutch):
    shut = "mkdir -p a/b; echo new >a/b/c; chmod 200 a/b/c; chmod 600 a/b; chmod 0 a"
    changes, _ = changes_of(hutch, shut, "stat -c %a a; chmod 0 .", options=(*COPY, "--user=65534"))
    assert (changes, hutch.model.last.texts("tool")[1].strip()) == ({"a/b/c": "added"}, "0")
    assert hutch("apply").code == 0
    modes = [(hutch.project / path).stat().st_mode & 0o777 for path in ("a", "a/b", "a/b/c")]
    assert (modes, hutch.read("a/b/c")) == ([0, 0o600, 0o200], b"new\n")


def test_ignore_files_above_the_project_count_as_on_a_mount(hutch):
    hutch.on_host("""
        git init -q; mkdir -p apps/web; printf '*.log\\n/apps/web/dist/\\n/top\\n' >.gitignore
        echo '!web/kept.log' >apps/.gitignore; echo '!own.log' >apps/web/.gitignore
        touch apps/web/tracked.log; git add -f apps/web/tracked.log""")
    script = "mkdir dist; echo new | tee a.log kept.log own.log tracked.log dist/a top"
    copied, _ = changes_of(hutch, script, options=(*COPY, "-w", "apps/web"))
    assert sorted(copied) == ["kept.log", "own.log", "top", "tracked.log"]
    assert copied == changes_of(hutch, script, options=("-w", "apps/web"))[0]


@on("docker", "native-root")
def test_another_user_owns_the_copy_and_mounts_lie_within_it(hutch):
    hutch.on_host("mkdir .venv; touch .venv/host; echo mine >own; touch shut; chmod 0 shut own")
    data = hutch.write(hutch.root / "data/shared", "shared\n").parent
    options = (*COPY, "--user=65534", "--private=.venv", f"--volume={data}:/workspace/a/b:ro")
    changes, _ = changes_of(
        hutch,
        "chmod 600 own; cat own a/b/shared >a/both; ls .venv >>a/both; touch .venv/new",
        options=options,
    )
    assert changes == {"a/both": "added", "own": "modified"}, hutch.model.last.texts("tool")
    assert hutch("apply").code == 0
    assert hutch.read("a/both") == b"mine\nshared\n"


@pytest.mark.parametrize("mount", [None, "rw", "ro"])
def test_a_hidden_path_is_absent_and_never_comes_back(hutch, mount):
    hutch.on_host("""
        mkdir -p keys deps/lib docs; echo deps >.gitignore; touch deps/lib/code docs/page
        echo canary | tee .env keys/a deps/lib/a.pem AGENTS.md >docs/b.pem""")
    hidden = ("--hide=.env", "--hide=keys/", "--hide=*.pem", "--hide=AGENTS.md")
    changes, _ = changes_of(
        hutch,
        "find . -type f | sort | tee /tmp/seen; cat /tmp/seen >seen; grep -r canar[y] .",
        "mkdir keys; echo planted | tee .env keys/a keys/b >new.pem",
        options=(*hidden, *(("--mount", mount) if mount else ())),
    )
    assert "canary" not in str(hutch.model.last.body)
    assert hutch.model.last.texts("tool")[0].split()[:3] == [
        *("./.gitignore", "./deps/lib/code", "./docs/page")
    ]
    assert changes.keys() <= {"seen"}
    assert (hutch.project / "seen").exists() == (mount == "rw")
    hutch("apply")
    assert (hutch.project / "seen").exists() == (mount != "ro")
    assert hutch.read(".env") == hutch.read("keys/a") == b"canary\n"
    assert not {"new.pem", "keys/b"} & {*listing(hutch.project)}


def test_a_resume_does_not_forget_to_hide(hutch):
    changes_of(hutch, "true", options=("--hide=.env",))
    outcome = hutch.run("--continue")
    assert (outcome.code, "--hide '.env' again" in outcome.out) == (2, True), outcome
    changes_of(hutch, "true", options=("--continue", "--hide=.env"))


def test_a_path_is_hidden_where_its_links_lead(hutch):
    hutch.on_host("""
        mkdir 'v[2]'; ln -s 'v[2]' now; ln -s .env.real .env; touch now/page
        echo canary | tee now/key now/a.pem >.env.real""")
    options = ("--hide=now/key", "--hide=./now/*.pem", "--hide=.env")
    assert hutch.sh("ls -A . now/", *options).out.split() == [".:", "now", "v[2]", "now/:", "page"]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--attach=alias", "hidden by --hide"),
        ("--instructions=conf/.env", "hidden by --hide"),
        ("--volume=conf:/conf:ro", "would show conf/.env"),
        ("--volume=conf/.env:/env:ro", "would show conf/.env"),
        ("--volume=.:/again", "would show the whole project"),
        ("--hide=/etc/passwd", "within the project"),
        ("--hide=a/../b", "within the project"),
        ("--hide=[a", "must be a pattern"),
    ],
)
def test_what_would_undo_hiding_is_refused(hutch, option, words):
    hutch.on_host("mkdir conf; echo canary >conf/.env; ln -s conf/.env alias")
    outcome = hutch.run("--hide=.env", option)
    assert (outcome.code, words in outcome.out) == (2, True), outcome


@pytest.mark.parametrize(
    ("past", "words"),
    [
        ("git add -f conf/.env", "its index has the hidden conf/.env"),
        (
            f"git add -f conf/.env; {COMMIT}; git reset -q HEAD~; rm -r .git/logs",
            "its history has the hidden conf/.env",
        ),
        (
            f"mv conf old; git add -f old; {COMMIT}; git mv old conf; {COMMIT}; "
            f"git rm -qr --cached conf; {COMMIT}; git gc -q",
            "its history has the hidden conf/.env",
        ),
        ("git config extensions.objectFormat sha256", "cannot be searched"),
        ("git add -f conf/.env; git reset -q", None),
        ("git add -f conf/.env; git gc -q; git reset -q", "`git gc` sets them apart"),
        (
            "git add -f conf/.env; git gc -q; git reset -q; git -c user.name=a "
            "-c user.email=a@example.com tag -m key key $(echo key | git hash-object -w --stdin); "
            "git gc -q; tee .git/objects/tmp_obj_a .git/objects/pack/tmp_pack_a <conf/.env",
            None,
        ),
    ],
    ids=[
        "staged",
        "unreachable",
        "packed",
        "other-hash",
        "once-staged",
        "packed-while-staged",
        "set-apart",
    ],
)
def test_git_does_not_give_a_hidden_file_away(hutch, past, words):
    hutch.on_host(f"""
        mkdir conf; echo canary >conf/.env; echo kept >file; git init -q; git add file; {COMMIT}
        {past}""")
    script = "git cat-file --batch-all-objects --batch; grep -r canary .git; git fsck"
    outcome = hutch.sh(script, "--hide=conf/.env", "--hide=logs")
    assert b"canary" not in outcome.stdout
    if words:
        assert words in outcome.err
    else:
        assert (outcome.code, b"kept" in outcome.stdout) == (0, True), outcome


@pytest.mark.parametrize("folder", [".", "../linked"])
def test_git_works_in_a_copy_and_commits_come_back_as_a_bundle(hutch, folder):
    add_module = "git -c protocol.file.allow=always submodule -q"
    hutch.on_host(f"""
        mkdir ../module; (cd ../module; {NEW_REPOSITORY}); {NEW_REPOSITORY}
        {add_module} add ../module sub; {COMMIT}; git worktree add -q ../linked
        (cd ../linked; {add_module} update --init); touch .git/index.lock""")
    repository = Repository(hutch)
    refs = repository.git("for-each-ref")
    options = (*COPY, "-w", folder)
    look = "git status --short && git log --format=%s && git -C sub log --format=%s"
    assert "bundle" not in changes_of(hutch, look, options=options)[1]
    assert hutch.model.last.texts("tool")[0].split() == ["work"] * 3
    configs = hutch.sh("find . -name config", "--hide=.git/config", "-w", folder)
    assert configs.out == "./sub/.git/config\n"

    commit = "echo new >new; git add new; git commit -qm inside; git config core.pager trap"
    changes, said = changes_of(hutch, commit, options=options)
    assert changes == {"new": "added"}
    assert (repository.git("for-each-ref"), b"trap" in hutch.read(".git/config")) == (refs, False)
    (bundle,) = set(re.findall(r"/\S+\.bundle", said))
    assert "requires" in repository.git(f"bundle verify {bundle}")
    repository.git(f"fetch -q {bundle} HEAD")
    assert repository.git("log --format=%s FETCH_HEAD").split() == ["inside", "work", "work"]


def test_the_printed_command_gets_commits_on_no_branch_among_many_refs(hutch):
    hutch.on_host(f"{NEW_REPOSITORY}; git checkout -q --detach; mkdir .git/refs/pull")
    repository = Repository(hutch)
    head = repository.git("rev-parse HEAD").strip()
    pulls = "".join(f"{head} refs/pull/{number}\n" for number in range(60000))
    hutch.write(".git/packed-refs", pulls)
    outcome = hutch.sh("git commit -q --allow-empty -m inside", *COPY)
    hutch.on_host("rm .git/packed-refs; " + outcome.err.split("To get them: ")[1].splitlines()[0])
    assert repository.git("log -1 --format=%s --remotes").strip() == "inside"


def test_a_pointer_in_the_project_fetches_no_other_folder(hutch):
    hutch.on_host(f"""
        {NEW_REPOSITORY}; mkdir a b ../other; echo canary >../other/HEAD
        ln -s ../../other .git/modules
        echo 'gitdir: ../../other' >a/.git; echo 'gitdir: ../.git/modules' >b/.git""")
    outcome = hutch.sh("grep -r canary .; cat a/.git", *COPY)
    assert outcome.out == "gitdir: ../../other\n"


def test_what_is_over_the_budget_is_left_out_by_name(hutch):
    hutch.on_host(
        "printf 'data\\n.env\\n' >.gitignore; mkdir data; truncate -s 3G data/a; touch .env"
    )
    outcome = hutch.sh("ls -A", *COPY)
    assert outcome.out.split() == [".env", ".gitignore"]
    assert "the copy lacks data:" in outcome.err


def test_a_copy_does_not_apply_a_change_to_the_config_that_it_runs_under(hutch):
    hutch.write("ci.toml", "")
    outcome = hutch.sh("echo '#' >ci.toml", "--mount=rw", "--hide=.env", "--config=ci.toml")
    assert (outcome.code, "ci.toml" in outcome.err, hutch.read("ci.toml")) == (125, True, b"")
