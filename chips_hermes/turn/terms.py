"""What a turn needs to know of its room."""


class Terms:
    """Answers the core's questions about one room, as it is at that moment. These are defaults."""

    def folder(self) -> str:
        """Give the agent's folder, if it is known."""
        return ""

    def needs_finishing(self) -> bool:
        """Say whether a feature has work to do before a reply is posted."""
        return False

    def approvers(self, asker: str) -> tuple[str, ...] | None:
        """Name who may answer a card of a turn that `asker` began. None leaves it to the owner."""
        return None

    def needs_a_person(self, *, flagged: bool, reads: bool = False) -> bool:
        """Say whether no yes of Chips's own answers a card. `flagged` is for Hermes's own asks."""
        return False

    def waiver(self, command: str, rule: str | None) -> str:
        """Say why an ask of Hermes's is allowed with no card. Empty if it needs one.

        `rule` is what a standing yes for it would be kept as, if it can have one.
        """
        return ""
