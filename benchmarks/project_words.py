"""The words of a fictional ferry operator's software project. A model wrote them, and so labelled the questions."""

from typing import NamedTuple


class Aspect(NamedTuple):
    written: str
    """What records call it."""
    asked: str
    """What questions call it."""
    values: tuple[str, ...]
    metric: str
    metric_asked: str
    rule: str
    rule_asked: str
    risk: str
    risk_asked: str


EFFORTS = {
    "booking": ("fare engine", "seat map", "voucher desk"),
    "harbour": ("boarding scanner", "berth planner", "ramp controller"),
    "fleet": ("fuel ledger", "crew roster"),
    "passengers": ("delay notifier", "lost property app"),
    "freight": ("customs gateway", "weighbridge link"),
}
OTHER_OWNERS = (
    *("galley", "cabin", "tide", "kiosk", "payroll", "invoice", "parking", "bunker", "lifeboat", "laundry", "radar"),
    *("charter", "cargo", "timetable", "lounge", "pilot", "tug", "mooring", "ballast", "winch", "beacon", "refund"),
    *("ticket", "luggage", "cafe", "anchor", "hull", "wharf", "shuttle", "season pass", "duty free", "weather"),
)
OTHER_THINGS = (
    *("engine", "map", "desk", "scanner", "planner", "controller", "ledger", "roster", "notifier", "app", "gateway"),
    *("link", "monitor", "archive", "portal", "tracker", "feed", "console", "register", "calculator", "index"),
    *("board", "counter", "relay", "exporter", "auditor", "catalogue", "dispatcher", "viewer", "sampler"),
)
OTHER_ASPECTS = (
    *("icon set", "changelog style", "branch naming", "editor config", "licence header", "ticket template"),
    *("meeting slot", "colour palette", "import order", "mascot", "demo script", "glossary owner", "wiki layout"),
    *("folder structure", "review checklist", "spelling variant", "diagram tool", "chat channel", "keyboard shortcut"),
    *("onboarding buddy", "commit prefix", "repository name", "tab width", "favicon", "badge row", "footer text"),
)
OTHER_VALUES = tuple(f"option {letter}" for letter in "ABCDEFGH")
SOURCES = ("Dover", "Larne", "Oban", "Harwich", "Rosslare", "Holyhead", "Fishguard", "Cairnryan", "Poole", "Lerwick")

ASPECTS = (
    Aspect(
        "storage engine", "the database that holds its data", ("PostgreSQL", "SQLite", "MariaDB", "DynamoDB"),
        "median query latency in ms", "how slow database lookups were",
        "Schema migrations must be reversible", "being able to undo table changes",
        "Disk exhaustion could halt writes", "running out of storage space",
    ),
    Aspect(
        "message broker", "the queue that carries its events", ("Kafka", "RabbitMQ", "NATS", "Pulsar"),
        "consumer lag in seconds", "how far behind the queue readers were",
        "Consumers must be idempotent", "handling the same event twice safely",
        "A partition could drop messages", "events getting lost in a network split",
    ),
    Aspect(
        "authentication scheme", "the way people sign in", ("passkeys", "SAML", "magic links", "Kerberos"),
        "failed logins per day", "how often signing in went wrong",
        "Sessions must expire after one shift", "logging staff out when their work ends",
        "Stolen credentials could be replayed", "someone reusing a leaked password",
    ),
    Aspect(
        "deployment strategy", "the way new versions are rolled out", ("canary", "blue-green", "rolling", "big bang"),
        "minutes of downtime per release", "how long it was unavailable when shipping an update",
        "Releases must not happen on Fridays", "not shipping right before the weekend",
        "A rollback could strand half the nodes", "reverting leaving servers on mixed versions",
    ),
    Aspect(
        "log retention period", "the length of time that logs are kept", ("14 days", "30 days", "90 days", "400 days"),
        "gigabytes of logs per week", "how much logging output piled up",
        "Logs must omit passenger names", "keeping personal details out of the logging",
        "Auditors could ask for purged entries", "inspectors wanting records already deleted",
    ),
    Aspect(
        "wire format", "the encoding that its messages are sent in", ("Protobuf", "JSON", "Avro", "CBOR"),
        "mean payload size in bytes", "how big the transmitted messages were",
        "Fields must never be renumbered", "keeping message schemas backward compatible",
        "Old clients could fail to parse replies", "outdated apps not understanding responses",
    ),
    Aspect(
        "cache eviction policy", "the way cached entries get thrown out", ("LRU", "LFU", "FIFO", "TinyLFU"),
        "cache misses per thousand requests", "how often lookups were not found in the cache",
        "Prices must never be served stale", "not showing outdated cached costs",
        "A cold start could stampede the origin", "an empty cache overloading the backend",
    ),
    Aspect(
        "implementation language", "what its code is written in", ("Rust", "Kotlin", "Elixir", "TypeScript"),
        "compile time in seconds", "how long building the code took",
        "Compiler warnings must fail the build", "treating lint complaints as errors",
        "Hiring could stall for lack of expertise", "not finding developers who know it",
    ),
    Aspect(
        "backup schedule", "how often its data is copied for safety", ("hourly", "nightly", "weekly", "continuous"),
        "restore duration in minutes", "how long recovering from a backup took",
        "Snapshots must be held in a second region", "keeping backups in another location",
        "A corrupt snapshot could go unnoticed", "a broken backup that nobody detects",
    ),
    Aspect(
        "request timeout", "how long it waits for a reply", ("2 seconds", "5 seconds", "20 seconds", "45 seconds"),
        "abandoned calls per hour", "how many requests were given up on",
        "Retries must use exponential backoff", "waiting longer between repeated attempts",
        "Slow upstreams could exhaust the thread pool", "sluggish dependencies tying up all workers",
    ),
    Aspect(
        "hosting provider", "the cloud that it runs on", ("Hetzner", "Azure", "Scaleway", "Linode"),
        "monthly bill in euros", "how much the servers cost",
        "Data must stay inside the EU", "keeping information in Europe",
        "Vendor lock-in could raise exit costs", "being stuck with one cloud supplier",
    ),
    Aspect(
        "alerting tool", "what wakes up the person on call", ("PagerDuty", "Opsgenie", "Alertmanager", "Zabbix"),
        "false pages per month", "how many needless alarms went off",
        "Every alert must link a runbook", "alarms coming with instructions",
        "Alert fatigue could mask an outage", "people ignoring alarms during a real incident",
    ),
)  # fmt: skip
