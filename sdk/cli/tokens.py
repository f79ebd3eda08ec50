"""`labelproof token`: making, listing and revoking a server's tokens."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import wraps
from typing import Any

import click
from attrs import asdict

from ..core.access import Role
from ..core.errors import InputError, NotFoundError
from .options import DEFAULT_STUDY, Command, json_option, open_study
from .output import print_json, print_table, say


def _tokens_argument(command: Command) -> Command:
    """Hand the command the tokens of a study on a server, or those in a server's database."""

    @click.argument("study", required=False, envvar="LABELPROOF_STUDY")
    @click.option("--token", envvar="LABELPROOF_TOKEN", help="An owner's token; or set LABELPROOF_TOKEN.")
    @click.option("--database", help="Work in the server's database, with no token. STUDY is then a name, or left out.")
    @wraps(command)
    def opened(study: str | None, token: str | None, database: str | None, **options: Any) -> None:
        with _in_database(database, study) if database else _on_server(study or DEFAULT_STUDY, token) as tokens:
            command(tokens, **options)

    return opened


@click.group()
def token() -> None:
    """Manage who may use a study on a server. STUDY is its URL, or a study file that names that."""


@token.command()
@_tokens_argument
@click.option("--role", type=click.Choice(["owner", "reader", "annotator"]), required=True, help="What it allows.")
@click.option("--name", default="", help="The annotator's name; for other roles, a reminder of who has the token.")
@json_option
def create(tokens: Any, role: Role, name: str, as_json: bool) -> None:
    """Make a token and print it, once. For an annotator, print their invitation link too."""
    issued = tokens.create_token(role, name)
    study = getattr(tokens, "url", f"/studies/{issued.grant.study}")
    link = f"{study}/label#{issued.token}" if role == "annotator" else None
    if as_json:
        return print_json({"token": issued.token, "link": link} | asdict(issued.grant))
    say(issued.token)
    say(f"This token is shown once; its id is {issued.grant.id}.", err=True)
    if link:
        say(f"Invitation for {name}: {link}", err=True)


@token.command("list")
@_tokens_argument
@json_option
def list_tokens(tokens: Any, as_json: bool) -> None:
    """List the tokens, by their ids."""
    if as_json:
        return print_json(tokens.tokens())
    rows = [(t.id, t.study or "(all)", t.role, t.name, _day(t.created), _day(t.revoked)) for t in tokens.tokens()]
    print_table(["id", "study", "role", "name", "created", "revoked"], rows)


@token.command()
@click.argument("id")
@_tokens_argument
def revoke(tokens: Any, id: str) -> None:
    """Revoke the token with this id. Labels that were given with it stay."""
    grant = tokens.revoke_token(id)
    say(f"Revoked the {grant.role}'s token {grant.id}" + f" ({grant.name})" * bool(grant.name) + ".")


@contextmanager
def _on_server(location: str, token: str | None) -> Iterator[Any]:
    from ..client import RemoteEngine

    if location.lower().startswith(("http://", "https://")):  # the study itself need not exist yet
        with closing(RemoteEngine(location, token)) as engine:
            yield engine
        return
    with open_study(location, token=token) as study:
        if not study.remote:
            raise InputError("tokens are for a study on a server; give its URL, or the server's --database")
        yield study.engine


@contextmanager
def _in_database(location: str, study: str | None) -> Iterator[Any]:
    from ..engine import Database
    from ..server.tokens import Tokens

    with closing(Database(location)) as database:
        if database.path and not database.path.exists():
            raise NotFoundError(f"there is no {location} here; `labelproof serve` creates it")
        yield Tokens(database, study)


def _day(time: float | None) -> str:
    return "" if time is None else f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}"
