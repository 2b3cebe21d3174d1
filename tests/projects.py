import subprocess
from pathlib import Path

DATA = {"issue": {"kind": "question"}, "risk": {"likelihood": "low", "severity": "high"}}


def git(folder, *arguments, check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", "-C", str(folder), *identity, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")


def add(memory, kind, text, **arguments):
    return memory.remember(text, kind=kind, **{"effort": "billing", "data": DATA.get(kind)} | arguments).record.id


def label(memory, id):
    record = memory.get(id).record
    return record.standing if record.standing != "live" else record.state or "live"


def file_of(memory, id, folder="folder"):
    (path,) = Path(folder).glob(f"*/{memory.get(id).record.ref}.md")
    return path


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("[!.]*/*")}


def picture(memory, **filters):
    """All that two clones must agree on, by ref."""
    records = memory.records(history=True, limit=1000, **filters).records
    refs = {record.id: record.ref for record in records}
    return {
        r.ref: (
            (r.kind, r.text, r.data, r.tags, r.priority, r.effort, r.standing, r.state),
            r.retraction and r.retraction.reason,
            {(refs[cause.id], cause.why) for cause in r.stale},
            {(k.relation, refs[k.target]) for k in memory.get(r.id).links if k.source == r.id and not k.valid_until},
        )
        for r in records
    }


def every_mutation(memory):
    """One effort that has been through all of Proof's 18 mutations. Returns its records' ids by name."""
    ids = {"effort": memory.remember("Move billing to a queue", kind="effort", data={"slug": "billing"}).record.id}

    def write(name, kind, text, **arguments):
        for relation in {"derives_from", "supersedes", "invalidates", "cites"} & arguments.keys():
            arguments[relation] = [ids[other] for other in arguments[relation]]
        ids[name] = add(memory, kind, text, **arguments)

    memory.transition(ids["effort"], "paused")
    write("blob", "blob", "p99,410\np50,12")
    write("citation", "citation", "https://example.com/load-test", data={"role": "evidence", "blob": ids["blob"]})
    write("question", "issue", "Which queue?", title="Pick a queue: 1.10 or 'newer' #soon")
    write("blocker", "issue", "No staging account", data={"kind": "blocker"})
    write("slow", "finding", "Redis is slow", cites=["citation"], tags=["perf"], data={"p-99": 410}, priority=8)
    write("redis", "decision", "Use Redis", derives_from=["question"])
    write("kafka", "decision", "Use Kafka", derives_from=["question", "slow"])
    write("sqs", "decision", "---\ntitle: not front matter\n---\nUse SQS", title="SQS", derives_from=["question"])
    write("borrow", "decision", "Borrow an account", derives_from=["blocker"])
    write("old rule", "constraint", "Charge within a day")
    write("rule", "constraint", "Charge within an hour", data={"kind": "soft"})
    write("flaw", "finding", "The load test ran on a laptop")
    write("junk", "finding", "Wrong project", derives_from=["flaw"])
    write("on junk", "finding", "Überraschend: 日本語", derives_from=["junk"])
    write("loss", "risk", "Messages may be lost")
    write("cost", "risk", "It may cost more")
    memory.link(ids["rule"], "supersedes", ids["old rule"])
    memory.transition(ids["kafka"], "accepted")
    memory.transition(ids["redis"], "proposed", reason="new numbers")
    memory.transition(ids["question"], "resolved", evidence=[ids["kafka"]])
    memory.transition(ids["loss"], "mitigated", evidence=[ids["kafka"]])
    memory.transition(ids["cost"], "realized", evidence=[ids["flaw"]])
    ids["compaction"] = memory.compact("billing", "Kafka it is", derives_from=[ids["kafka"]]).record.id
    memory.link(ids["flaw"], "invalidates", ids["slow"])
    memory.forget(ids["junk"], reason="it was about another project")
    ids["borrow again"] = memory.revise(ids["borrow"], "Borrow the data team's account").record.id
    return ids
