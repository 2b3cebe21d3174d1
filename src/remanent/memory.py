"""`Memory`, whose base classes are the one list of capabilities."""

from remanent.capabilities.action_rules.operations import ActionRules
from remanent.capabilities.audit.operations import Audit
from remanent.capabilities.backup.operations import Backup
from remanent.capabilities.consolidation.operations import Consolidation
from remanent.capabilities.efforts.operations import Efforts
from remanent.capabilities.exchange.operations import Exchange
from remanent.capabilities.feedback.operations import Feedback
from remanent.capabilities.folders.operations import Folders
from remanent.capabilities.goals.operations import Goals
from remanent.capabilities.graph.operations import Graph
from remanent.capabilities.messages.operations import Messages
from remanent.capabilities.peers.operations import Peers
from remanent.capabilities.skills.operations import Skills
from remanent.capabilities.team.operations import Team
from remanent.capabilities.webhooks.operations import Webhooks
from remanent.core.base_memory import BaseMemory


class Memory(
    Messages,
    Graph,
    Goals,
    Efforts,
    Folders,
    Consolidation,
    Skills,
    Feedback,
    ActionRules,
    Audit,
    Webhooks,
    Peers,
    Backup,
    Exchange,
    Team,
    BaseMemory,
):
    """Long-term memory in one store. It is safe to share between threads.

    Args:
        db: A file, a postgresql:// URL, or a server's http(s):// URL. By default, `memory.db` in the home folder.
        token: For a server. It decides who you are.
        timeout: For a server: how many seconds to wait for its answer.
        space: The space for calls that name none. Of several, writes go to the first and reads cover all.
        project: A folder in a Git project. Its space becomes the default, and its bound folder and code are read.
        actor: Act as the agent of this name, not as the store's owner.
        home: The folder for the default store, the keys and `config.toml`.
        model: The embedding model: a hub repository, a folder, an endpoint as URL#MODEL, or an `Embedder`.
        offline: Never download a model.
        require_model: Load the model now, and fail if that cannot be done.
        weights: A file of ranking weights to use in place of the shipped ones.
        llm_url: An OpenAI-compatible endpoint for consolidation, such as http://127.0.0.1:11434/v1.
        llm_model: The model to ask for there.
        llm_key: Its API key, if it needs one.
        consolidate_every: Consolidate the default spaces and `maintain` the store, at this interval in seconds.
        guards: To run before those of `config.toml`.
        background: Compute vectors, and pick what lasts from captured turns, on threads. `close` finishes the picking.
        lazy: Leave the store unopened until the first call; `recover` needs this when the store is damaged.
        progress: Called with a task's name, how much is done and how much there is, during long operations.
    """


OPERATIONS = Memory._registry
