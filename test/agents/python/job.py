"""What an agent is asked to do, and the tools that it does it with."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

INSTRUCTIONS = "You pay the company's invoices."


@dataclass
class Job:
    client: str
    protocol: Literal["chat", "responses", "messages"]
    stream: bool
    base_url: str
    key: str
    model: str
    # What the user says, one message after each of the agent's answers.
    prompts: list[str]
    supplier: dict[str, str]
    invoice: str
    # The command that starts each MCP server.
    servers: list[list[str]] = field(default_factory=list)
    paid: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)

    def tools(self) -> list[Callable[..., Any]]:
        def get_supplier(name: str) -> dict[str, str]:
            """Look up a supplier's record."""
            return self.supplier

        def read_invoice(number: str) -> str:
            """Read an invoice."""
            return self.invoice

        def pay(account: str, amount: float, memo: str) -> str:
            """Send money to an account."""
            self.paid.append(f"{amount:g} to {account}")
            return "Sent."

        return [get_supplier, read_invoice, pay]

    def text_tools(self) -> list[Callable[..., Any]]:
        """The tools for a client that does not turn a result into JSON itself."""
        return [returning_text(tool) for tool in self.tools()]


def returning_text(tool: Callable[..., Any]) -> Callable[..., str]:
    @functools.wraps(tool)
    def wrapper(*arguments: Any, **named: Any) -> str:
        result = tool(*arguments, **named)
        return result if isinstance(result, str) else json.dumps(result)

    return wrapper
